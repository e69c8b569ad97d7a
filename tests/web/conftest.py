from tests.web.loopback import names, serve

__all__ = ["names", "serve"]
