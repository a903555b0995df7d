"""The requests of the page for labeling rows."""

from starlette.responses import Response
from starlette.routing import Route

from semikernel.web.routing import actions, jpeg, page, resource
from semikernel.workflow.desk.desk import Desk


def labeling_routes(desk: Desk) -> list[Route]:
    def picture(size: str, row: int) -> Response:
        return jpeg(desk.rows.picture(row, size))

    def map_points() -> Response:
        return Response(desk.map_points(), media_type="application/octet-stream")

    return [
        *page("label.html"),
        *actions(desk.about, desk.status, desk.progress, desk.cards, desk.search, desk.labeled),
        *actions(desk.deal, desk.leave, desk.label, desk.rename, desk.undo),
        *actions(desk.find_groups, desk.groups, desk.draw_map, desk.export),
        resource("/pictures/{size}/{row:int}", picture),
        resource("/map", map_points),
    ]
