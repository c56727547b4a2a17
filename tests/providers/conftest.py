from tests.support.mocks.fixtures import closed_url, serve

__all__ = ["closed_url", "serve"]
