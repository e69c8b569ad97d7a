"""Whether the damage check catches every loss in real Office files, and no harmless edit.

One cell or word is changed in each of Apache POI's test files, less its fuzzing, security and
password cases, with openpyxl, pandas, python-docx or python-pptx. LibreOffice judges what was lost,
together with the package's content types; that judge overlooks number formats. The check was tuned
on the files that `--skip 310` passes over.
"""
