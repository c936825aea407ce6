#include "client/scanctl/binary/signature.h"

#include <stdbool.h>
#include <string.h>
#include <strings.h>

#include "common/util.h"

#define UNPACK(tool) "compressed; pipe it through " tool " -dc"
#define EXPORT "; save one array of it as .npy, or one table as CSV"

/* None is the likely start of a table's header. */
static const struct {
    const char *bytes, *explanation;
} signatures[] = {
    {"PK\3\4",
     "a zip archive; for an .npz, pipe one array in with unzip -p FILE NAME.npy, and for an .xlsx or "
     ".ods, save the sheet as CSV"},
    {"\xd0\xcf\x11\xe0", "an Office file, such as .xls; save the sheet as CSV"},
    {"\x1f\x8b", UNPACK("gzip")},
    {"BZh91A", UNPACK("bzip2")},
    {"\3757zXZ", UNPACK("xz")},
    {"\x28\xb5\x2f\xfd", UNPACK("zstd")},
    {"\x89HDF", "an HDF5 or netCDF file" EXPORT},
    {"CDF\1", "a netCDF file" EXPORT},
    {"CDF\2", "a netCDF file" EXPORT},
    {"PAR1\x15", "a Parquet file" EXPORT},
    {"\x80\2", "a Python pickle" EXPORT},
    {"\x80\3", "a Python pickle" EXPORT},
    {"\x80\4", "a Python pickle" EXPORT},
    {"\x80\5", "a Python pickle" EXPORT},
};

const char *signature_explain(const void *first, size_t size)
{
    for (size_t i = 0; i < COUNT_OF(signatures); i++) {
        size_t length = strlen(signatures[i].bytes);
        if (length <= size && memcmp(first, signatures[i].bytes, length) == 0)
            return signatures[i].explanation;
    }
    return NULL;
}

/* It must not match a log whose lines start with [12:00:01], nor a table with objects in its first column. */
static bool is_json(const char *text)
{
    static const char blanks[] = " \t\r\n";
    if (*text != '{' && *text != '[')
        return false;
    const char *end = text + strcspn(text, "\r\n"), *inside = text + 1 + strspn(text + 1, blanks);
    while (strchr(blanks, end[-1]))
        end--;
    bool is_list_of_numbers = *text == '[' && text + 1 + strspn(text + 1, "0123456789+-.eE, \tnul]") >= end;
    return strchr("{}[],", end[-1]) && (strchr("\"{[", *inside) || is_list_of_numbers);
}

const char *signature_explain_text(const char *text)
{
    text += strncmp(text, "\ufeff", 3) == 0 ? 3 : 0;
    text += strspn(text, " \t\r\n");
    if (*text == '%' && strncasecmp(text + strspn(text, "%"), "MatrixMarket", strlen("MatrixMarket")) == 0)
        return "a Matrix Market file; read it with scipy.io.mmread, and save the matrix or its arrays as "
               ".npy";
    return is_json(text) ? "JSON; make it a column of numbers or CSV first, as jq -r can" : NULL;
}
