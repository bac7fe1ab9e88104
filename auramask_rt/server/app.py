"""Puts the API, the page and the guard together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from auramask_rt.runtime.protector import Protector
from auramask_rt.server.api import api_routes
from auramask_rt.server.failures import no_such_route
from auramask_rt.server.guard import Guard
from auramask_rt.server.page_routes import page_routes
from auramask_rt.server.settings import ServerSettings
from auramask_rt.server.workers import Workers


def create_app(protector: Protector, settings: ServerSettings) -> FastAPI:
    """Make the ASGI application. The protector's options are the defaults of each request."""
    workers = Workers()

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        yield
        await run_in_threadpool(workers.close)

    app = FastAPI(
        title="aurart",
        summary="Protects the faces in photos and clips from face recognisers. It keeps nothing.",
        version=version("auramask-rt"),
        lifespan=lifespan,
        exception_handlers={HTTPException: no_such_route},
        # These two pages load their scripts from the network, and telemetry would record errors, which name files.
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answer once the models are loaded, even while the queue is full. It needs no token."""
        return {"status": "ok"}

    app.include_router(api_routes(protector, workers, has_token=bool(settings.token)))
    app.include_router(page_routes(protector, workers, settings))
    app.add_middleware(Guard, settings=settings)
    return app
