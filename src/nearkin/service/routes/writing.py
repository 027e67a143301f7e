"""The routes that change something. Each change is on disk before its reply."""

from asyncio import wrap_future
from typing import Any

from nearkin.core.errors import UnknownIdError
from nearkin.service import schemas
from nearkin.service.log.edits import Forgetting, Removal
from nearkin.service.posts import item_changes
from nearkin.service.routes.service import Routes, Service
from nearkin.service.view import unknown_user

routes = Routes()

Counts = dict[str, int]
_FEW_EVENTS = 20


@routes.add("POST", "/ratings", schemas.Ratings, Counts)
async def add_events(service: Service, posted: list[schemas.Rating]) -> Any:
    """Add ratings, clicks, purchases or returns: all of them, or none. `repeated` counts known ones."""
    intake = service.live.view.source.intake
    is_quick = len(posted) <= _FEW_EVENTS and all(one.time is None for one in posted)
    events = intake.events(posted) if is_quick else await service.on_thread(lambda: intake.events(posted))
    n_new = await wrap_future(service.live.write(events))
    service.monitor.events.labels("accepted").inc(n_new)
    if not (n_repeated := len(events) - n_new):
        return {"accepted": n_new}
    service.monitor.events.labels("repeated").inc(n_repeated)
    return {"accepted": n_new, "repeated": n_repeated}


@routes.add("POST", "/items", schemas.Items, Counts)
async def change_items(service: Service, posted: list[schemas.Item]) -> Any:
    """Add or change items: all of them, or none. Every list follows the change from the reply on."""
    model = service.live.view.served.model
    changes = await service.on_thread(lambda: item_changes(posted, model.item_info or model.ratings.titles))
    await wrap_future(service.live.write(changes))
    await wrap_future(service.live.settle(only_items=True))
    return {"accepted": len(changes)}


@routes.add("DELETE", "/ratings", schemas.OfPair, Counts)
async def remove_pair(service: Service, asked: schemas.OfPair) -> Any:
    """Remove all events of one user about one item."""
    view = service.live.view
    entries = await service.on_thread(lambda: view.history_of(asked.user))
    if all(str(entry.item) != asked.item for entry in entries):
        raise UnknownIdError(f"User {asked.user!r} has not rated {asked.item!r}.")
    await wrap_future(service.live.write([Removal(asked.user, asked.item)]))
    return {"removed": 1}


@routes.add("DELETE", "/users", schemas.OfUser, Counts)
async def forget_user(service: Service, asked: schemas.OfUser) -> Any:
    """Erase a user. They have left the model and the log before the reply."""
    live, user = service.live, asked.user
    if not live.view.knows(user) and not await service.on_thread(lambda: live.store.mentions(user)):
        raise unknown_user(user)
    await wrap_future(live.write([Forgetting(user)]))
    await wrap_future(live.settle())
    return {"forgotten": 1}
