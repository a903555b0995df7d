"""The requests of the page for labeling rows."""

from starlette.responses import Response
from starlette.routing import Route

from semikernel.web.routing import action, jpeg, page, resource
from semikernel.workflow.desk.desk import Desk


def labeling_routes(desk: Desk) -> list[Route]:
    def picture(size: str, row: int) -> Response:
        return jpeg(desk.rows.picture(row, size))

    def map_points() -> Response:
        return Response(desk.map_points(), media_type="application/octet-stream")

    reading = [desk.about, desk.status, desk.progress, desk.cards, desk.search, desk.labeled]
    acting = [desk.deal, desk.leave, desk.label, desk.rename, desk.undo, desk.draw_map, desk.export]
    return [
        *page("label.html"),
        *map(action, [*reading, *acting]),
        resource("/pictures/{size}/{row:int}", picture),
        resource("/map", map_points),
    ]
