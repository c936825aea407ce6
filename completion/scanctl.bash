# shellcheck shell=bash
# Completion for scanctl and scand. Their commands, options and choices are read from their --help.

# Adds those of the words that begin as the one under the cursor does.
_scand_offer() {
    local word
    for word; do
        [[ $word != "$current"* ]] || COMPREPLY+=("$word")
    done
}

# Adds what the command's help lists to `help`, `options` and `values`.
_scand_read_help() {
    local line entry word
    while IFS= read -r line; do
        help+=$line$'\n'
        [[ $line == '  -'* ]] || continue
        line=${line#  }
        IFS=', ' read -ra entry <<<"${line%%  *}"
        for word in "${entry[@]}"; do
            [[ $word != --* ]] || options+=("$word")
            [[ $word != -* || ${entry[-1]} == -* ]] || values[$word]+=" ${entry[-1]//|/ }"
            # scand lists a limit once, for its three scopes.
            [[ $word != --*-limit ]] || options+=("--user-${word#--}")
            [[ $word != --*-limit || $word == --connection-limit ]] || options+=("--client-${word#--}")
        done
    done < <("$@" --help 2>/dev/null)
}

# Takes what the help calls a value: a placeholder in capitals, or the very word.
_scand_offer_values() {
    local value choices
    for value; do
        if [[ $value == FILE || $value == PATH ]]; then
            compopt -o default
        elif [[ $value == DIR ]]; then
            compopt -o dirnames
        elif [[ $help =~ $'\n'$value' is one of:'([^$'\n']*) ]]; then
            read -ra choices <<<"${BASH_REMATCH[1]}"
            _scand_offer "${choices[@]}"
        elif [[ $value != [[:upper:]]* ]]; then
            _scand_offer "$value"
        fi
    done
}

# Completes an option or its value. With $1 set to "files", any other word is a file.
_scand_complete_options() {
    local kinds
    read -ra kinds <<<"${values[${previous:-none}]-}"
    if ((${#kinds[@]})); then
        _scand_offer_values "${kinds[@]}"
    elif [[ $current != -* && ${1-} == files ]]; then
        compopt -o default
    elif [[ $previous != --*-limit ]]; then
        _scand_offer "${options[@]}"
    fi
}

_scand_complete_command() {
    local name list=${help#*$'\nCommands:\n'}
    [[ $current != -* ]] || _scand_offer "${options[@]}"
    while read -r name _ && [[ $name ]]; do
        _scand_offer "$name"
    done <<<"$list"
}

_scand_complete_scanctl() {
    local command=${COMP_WORDS[1]} before=" ${COMP_WORDS[*]:2:COMP_CWORD-2} "
    if [[ $command == run && $previous == -- ]]; then
        compopt -o filenames
        mapfile -t COMPREPLY < <(compgen -c -- "$current")
    elif [[ $before == *' -- '* ]]; then
        compopt -o default
    else
        _scand_read_help "$program" "$command"
        local usage=${help%%$'\n'*}
        [[ $command != run ]] || _scand_read_help "${program%scanctl}scand"
        if [[ $COMP_CWORD == 2 && $current != -* && $usage =~ "scanctl $command "([[:lower:]]+) ]]; then
            _scand_offer "${BASH_REMATCH[1]}"
        elif [[ $usage == *FILE* ]]; then
            _scand_complete_options files
        else
            _scand_complete_options
        fi
    fi
}

_scand_complete() {
    local program=${1/#\~\//$HOME/} current=$2 previous=$3 help='' options=()
    local -A values=()
    [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]} # bash makes three words of --op=max
    COMPREPLY=()
    if [[ $program == *scand ]]; then
        _scand_read_help "$program"
        _scand_complete_options
    elif [[ $COMP_CWORD == 1 || $COMP_CWORD == 2 && $previous == help ]]; then
        _scand_read_help "$program"
        _scand_complete_command
    else
        _scand_complete_scanctl
    fi
}

complete -F _scand_complete scanctl scand
