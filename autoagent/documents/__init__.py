"""PDF, Word and Excel files as text, and pictures fit to show to a model."""

from autoagent.documents.formats import document_text, is_document

__all__ = ["document_text", "is_document"]
