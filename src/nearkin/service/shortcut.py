"""The commonest request, answered on the event loop without the framework's routing and validation."""

import re
from urllib.parse import unquote_plus

from starlette.types import ASGIApp, Receive, Scope, Send

from nearkin.core.errors import NearkinError
from nearkin.service.answers import Answers
from nearkin.service.live import Live
from nearkin.service.replies import send_reply
from nearkin.service.schemas import LONGEST_ID, Shaping

_plain_query = re.compile(rb"user=([!-%%'-~]{1,%d})(?:&n=([1-9][0-9]?|100))?" % LONGEST_ID).fullmatch
_USUAL_N = Shaping.model_fields["n"].default


def with_shortcut(app: ASGIApp, live: Live, answers: Answers) -> ASGIApp:
    """All but a plain, quick `GET /recommend` that succeeds goes on to `app`, whose lists are the same."""

    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        is_list = scope["path"] == "/recommend" and scope["method"] == "GET" and live.is_ready
        if is_list and (query := _plain_query(scope["query_string"])):
            view, user = live.view, unquote_plus(query[1].decode())
            if answers.is_quick(view, user):
                try:
                    return await send_reply(send, answers.recommend(view, user, int(query[2] or _USUAL_N)))
                except NearkinError:
                    pass
        return await app(scope, receive, send)

    return answer
