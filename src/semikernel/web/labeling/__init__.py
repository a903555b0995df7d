"""The page in which people label rows, several at once, while a model learns behind them.

`session` answers the page's requests, which `messages` declares. It takes rows from `sampler` and
shows them as `cards`. It never waits for the model: `scheduler` runs the `jobs` in a `worker`
process, and keeps their latest results.
"""

from starlette.responses import Response
from starlette.routing import Route

from semikernel.web.labeling.questions import ModelQuestions
from semikernel.web.labeling.session import LabelingSession
from semikernel.web.routing import action_routes, jpeg, page_routes, resource_route


def labeling_routes(session: LabelingSession) -> list[Route]:
    def picture(size: str, row: int) -> Response:
        return jpeg(session.rows.picture(row, size))

    def map_points() -> Response:
        return Response(session.map_points(), media_type="application/octet-stream")

    return [
        *page_routes("label.html"),
        *action_routes(session),
        *action_routes(ModelQuestions(session)),
        resource_route("/pictures/{size}/{row:int}", picture),
        resource_route("/map", map_points),
    ]
