"""The HTTP API and the page of `aurart serve`. Nothing here imports FastAPI until a server is made."""
