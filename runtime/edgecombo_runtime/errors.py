"""Errors whose message is meant for the user. The commands print them as one line."""


class EdgecomboError(Exception):
    """The base of every error that edgecombo raises on purpose."""

    exit_status = 2


class InputError(EdgecomboError, ValueError):
    """Audio, a table, a corpus or an option that cannot be used."""


class ModelFileError(EdgecomboError, ValueError):
    """A model file that is missing, damaged, foreign or too new."""


class ExportError(EdgecomboError, ValueError):
    """A trained model that cannot be written as a file that answers as it does."""


class BudgetError(EdgecomboError, ValueError):
    """No model fits the budget."""

    exit_status = 1


class MissingExtraError(EdgecomboError, ImportError):
    """An optional dependency is needed; the message gives the install command."""
