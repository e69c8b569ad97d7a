"""Documents as text, and pictures fit to show to a model.

No number or word is changed in silence, and whatever is left out is named in the text.
"""

from autoagent.documents.formats import document_text, is_document
from autoagent.documents.problems import problems_in

__all__ = ["document_text", "is_document", "problems_in"]
