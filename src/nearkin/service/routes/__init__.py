"""Every route. Each translates a parsed request into one call of `answers` or of `live`."""

from nearkin.service.routes import operating, reading, writing

ROUTES = (*reading.routes, *writing.routes, *operating.routes)
