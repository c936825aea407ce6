! Usage: tests CHECKOUT [stop | stat]
program tests
    use checks
    use array_tests
    use component_tests
    use library_tests
    use field_tests
    use group_tests
    use missing_tests
    use move_tests
    use pointer_tests
    use random_tests
    use refusal_tests
    implicit none
    character(4096) :: top, mode
    integer :: y(2), words, k

    call get_command_argument(1, top)
    call get_command_argument(2, mode)
    if (mode == 'stop') call scand_scan([1, 2, 3], y)
    if (mode == 'stat') then
        call scand_scan([1, 2], y, stat=stat)
        print '(i0)', stat
        stop
    end if

    call random_seed(size=words)
    call random_seed(put=[(7919 * k, k = 1, words)])
    call test_kinds()
    call test_ranks()
    call test_expressions()
    call test_components()
    call test_records_in_components(trim(top))
    call test_pointers_to_components()
    call test_allocatables_set_by_functions()
    call test_missing_arrays()
    call test_positions()
    call test_long_arrays()
    call test_threads()
    call test_random_calls()
    call test_refusals()
    call test_allocation_refusals()
    call test_users_operators(trim(top))
    call test_jobs()
    call test_selects()
    call test_gathers_and_scatters()
    call test_repeats_and_copies()
    call test_moves_of_records()
    call test_move_refusals()
    call test_fields()
    call test_field_refusals()
    call test_groups()
    call test_cuts_along_a_dim()
    call test_groups_with_operators(trim(top))
    call test_group_refusals()
    if (failure_count > 0) error stop 'some checks failed'
    print '(a, i0, a)', 'ok ', check_count, ' checks'
end program
