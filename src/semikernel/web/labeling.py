"""The requests of the page for labeling rows."""

from starlette.responses import Response
from starlette.routing import Route

from semikernel.web.desk.desk import Desk
from semikernel.web.desk.questions import Questions
from semikernel.web.routing import actions, jpeg, page, resource


def labeling_routes(desk: Desk) -> list[Route]:
    def picture(size: str, row: int) -> Response:
        return jpeg(desk.rows.picture(row, size))

    def map_points() -> Response:
        return Response(desk.map_points(), media_type="application/octet-stream")

    questions = Questions(desk)
    return [
        *page("label.html"),
        *actions(desk.about, desk.status, desk.progress, desk.cards, desk.search, desk.labeled),
        *actions(desk.deal, desk.unskip, desk.leave, desk.tally, desk.label, desk.label_all),
        *actions(desk.rename, desk.retire, desk.undo, desk.choose_guarantee, desk.start_audit),
        *actions(questions.forecast, questions.describe, questions.explain, questions.answer),
        *actions(desk.find_groups, desk.groups, desk.draw_map, desk.export),
        resource("/pictures/{size}/{row:int}", picture),
        resource("/map", map_points),
    ]
