"""The /v1 API, for scripts. docs/http-api.md describes it."""
