"""HTTP itself: connections, access, parsing, replies and their description. No route is named here."""
