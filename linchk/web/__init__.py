"""The live page of `linchk serve`."""

import socket
import sys
import webbrowser

from linchk.errors import LinchkError, import_extra


def serve(port: int, browser: bool) -> None:
    uvicorn = import_extra("uvicorn", "web")
    import_extra("starlette", "web")
    from linchk.web.app import create_app

    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise LinchkError(f"Cannot listen on port {port}: {error.strerror}.", "Choose another with --port.") from None
    address = f"http://127.0.0.1:{listener.getsockname()[1]}/"
    print(f"linchk is at {address} (Ctrl-C stops it)", file=sys.stderr, flush=True)
    if browser:
        webbrowser.open(address)
    uvicorn.Server(uvicorn.Config(create_app(), log_level="warning", timeout_graceful_shutdown=1)).run([listener])
