"""To be deleted."""

from nearkin.reading.table import SourceTable

Sheet = SourceTable
