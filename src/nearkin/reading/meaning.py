"""To be deleted."""

from nearkin.reading.layouts.roles import find_roles

long_columns = find_roles
