"""Formats that are not read, so that a message can name them."""

import codecs
import re

from semikernel.io.tables.input_file import HEAD_BYTES, InputFile

#: How each begins.
_SIGNATURES = {
    "an ARFF file": rb"(?i)\s*(%[^\n]*\n\s*)*@relation\s",
    "a LIBSVM file": rb"[+-]?[\d.,]+( +(qid|\d+):[-+.\deE]+)+ *\r?\n",
    "an RIS file of references": rb"(?:.*\r?\n){0,5}?TY  - \w+ *\r?\n[A-Z]\w  - ",
    "a PubMed file of references": rb"\s*PMID- \d",
    "a Web of Science file of references": rb"FN .*\nVR \d",
    "an EndNote file of references": rb"\s*%0 .*\n%\w ",
    "a BibTeX file of references": rb"\s*(%.*\n\s*)*@[A-Za-z]+ ?\{[^\s,]+,\s*\w+\s*=",
    "a mailbox": rb"From \S+ +\w{3} \w{3} +\d.*\n[\w-]+: ",
    "a vCard or iCalendar file": rb"BEGIN:V(CARD|CALENDAR)\s",
    "an SQL dump": rb"\s*((--|/\*).*\n\s*)*(CREATE TABLE|DROP TABLE|INSERT INTO|PRAGMA|SET \w+ =) ",
    "a YAML file": rb"(---\s+)?- \w+: .*\n  \w+:\s",
    "an RTF document": rb"\{\\rtf",
    "an XML or HTML page": rb"(?i)\s*<(\?xml|!doctype|html|table)\b",
    "a Markdown table": rb"\s*\|[^\n]*\n *\|( *:?-+:? *\|)+\s",
    "a Git LFS pointer to a file that is not downloaded": rb"version https://git-lfs",
    "a Feather or Arrow file": rb"ARROW1\0|FEA1",
    "an ORC file": rb"ORC[\0-\x08\x0a-\x1f]",
    "an Avro file": rb"Obj\x01",
    "an SQLite database": rb"SQLite format 3\0",
    "a DuckDB database": rb"(?s).{8}DUCK.\0\0\0",
    "an Access database": rb"\0\x01\0\0Standard (Jet|ACE) DB",
    "a dBase file": rb"(?s)[\x03\x30\x83\x8b].[\x01-\x0c][\x01-\x1f].{8}\0\0",
    "a NetCDF file": rb"CDF[\x01\x02\x05]",
    "a NumPy array": rb"\x93NUMPY",
    "an HDF5 file": rb"\x89HDF",
    "a MATLAB file": rb"MATLAB \d\.\d MAT",
    "an R data file": rb"RD[AX]\d\n|X\n\0\0\0",
    "a Stata file": rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01",
    "an SPSS file": rb"\$FL[23]@",
    "a SAS file": rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}",
    "a Python pickle": rb"\x80[\x02-\x05]",
    "a PDF document": rb"%PDF-",
    "an image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II[*+]\0|MM\0[*+]|(?s:RIFF.{4}WEBP)",
    "a bzip2 archive": rb"BZh\d1AY",
    "an xz archive": rb"\xfd7zXZ",
    "a Zstandard archive": rb"\x28\xb5\x2f\xfd",
    "a 7-Zip archive": rb"7z\xbc\xaf",
    "a tar archive": rb"(?s).{257}ustar[\0 ]",
}


def other_format(file: InputFile) -> str | None:
    """What kind of file this is, if it is one of those."""
    starts = file.start[:HEAD_BYTES].removeprefix(codecs.BOM_UTF8), file.head.encode()
    for what, signature in _SIGNATURES.items():
        if any(re.match(signature, start) for start in starts):
            return what
    return None
