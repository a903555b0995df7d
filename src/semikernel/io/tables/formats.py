"""Formats that people keep tables in and that are not read, so that a message can name them."""

import re
from typing import NoReturn

from semikernel.core.errors import InputError

WHAT_IS_READ = "Give a CSV, TSV, JSON Lines, Parquet or Excel file."
JSON_DOCUMENT = "one JSON document, not a record a line"

#: How each begins.
_SIGNATURES = {
    "an ARFF file": rb"(?i)\s*(%[^\n]*\n\s*)*@relation\s",
    "a LIBSVM file": rb"[+-]?[\d.,]+( +(qid|\d+):[-+.\deE]+)+ *\r?\n",
    JSON_DOCUMENT: rb'\s*(\[\s*(\{|\[|\]\s*$)|\{\s*\n\s*")',
    "an XML or HTML page": rb"(?i)\s*<(\?xml|!doctype|html|table)\b",
    "a Markdown table": rb"\s*\|[^\n]*\n *\|( *:?-+:? *\|)+\s",
    "a Git LFS pointer to a file that is not downloaded": rb"version https://git-lfs",
    "a Feather or Arrow file": rb"ARROW1\0|FEA1",
    "an ORC file": rb"ORC[\0-\x08\x0a-\x1f]",
    "an Avro file": rb"Obj\x01",
    "an SQLite database": rb"SQLite format 3\0",
    "a NumPy array": rb"\x93NUMPY",
    "an HDF5 file": rb"\x89HDF",
    "a MATLAB file": rb"MATLAB \d\.\d MAT",
    "an R data file": rb"RD[AX]\d\n|X\n\0\0\0",
    "a Stata file": rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01",
    "an SPSS file": rb"\$FL[23]@",
    "a SAS file": rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}",
    "a Python pickle": rb"\x80[\x02-\x05]",
    "a PDF document": rb"%PDF-",
    "an image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a",
    "a bzip2 archive": rb"BZh\d1AY",
    "an xz archive": rb"\xfd7zXZ",
    "a Zstandard archive": rb"\x28\xb5\x2f\xfd",
    "a 7-Zip archive": rb"7z\xbc\xaf",
    "a tar archive": rb"(?s).{257}ustar[\0 ]",
}


def refuse_other_formats(start: bytes, name: str) -> None:
    start = start.removeprefix("\ufeff".encode())
    for what, signature in _SIGNATURES.items():
        if re.match(signature, start):
            refuse_format(what, name)


def refuse_format(what: str, name: str) -> NoReturn:
    raise InputError(f"{name} is {what}, which semikernel does not read. {WHAT_IS_READ}")
