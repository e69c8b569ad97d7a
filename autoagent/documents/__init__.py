"""Documents as text, and pictures fit to show to a model.

No number or word is changed in silence, and whatever is left out is named in the text.

Office files are read from their XML, because libraries lose meaning: calamine drops units and
comments, and mammoth drops equations and clause numbers. pandoc takes 168 MB and reads no workbook.
PDFs are read with PDFium, which gives each letter's place; pypdf turns a raised 6 after 10 into
106. Formulas are computed by IronCalc, since Formualizer refused a test sheet.
"""

from autoagent.documents.formats import document_text, is_document
from autoagent.documents.problems import problems_in

__all__ = ["document_text", "is_document", "problems_in"]
