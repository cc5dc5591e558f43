"""Django's own admin site, for the system's Python: `django_admin.py DATABASE`.

It prints its port once it serves. Every request is logged in, since Hydra types no passwords.
"""

import sys
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIServer, make_server

import django
from django.conf import settings
from django.core.management import call_command

_APPS = ("admin", "auth", "contenttypes", "sessions", "messages", "staticfiles", "sites")
_CONTEXTS = ("template.context_processors.request", "contrib.auth.context_processors.auth")
settings.configure(
    ALLOWED_HOSTS=["127.0.0.1"],
    SECRET_KEY="for tests",
    SITE_ID=1,
    ROOT_URLCONF=__name__,
    STATIC_URL="/static/",
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": sys.argv[1]}},
    INSTALLED_APPS=[f"django.contrib.{each}" for each in (*_APPS, "flatpages")],
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        f"{__name__}.logged_in",
        "django.contrib.messages.middleware.MessageMiddleware",
    ],
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "APP_DIRS": True,
            "OPTIONS": {
                "context_processors": [
                    *(f"django.{each}" for each in _CONTEXTS),
                    "django.contrib.messages.context_processors.messages",
                ]
            },
        }
    ],
)
django.setup()

from django.contrib import admin  # noqa: E402
from django.contrib.auth.models import User  # noqa: E402
from django.contrib.staticfiles.handlers import StaticFilesHandler  # noqa: E402
from django.core.handlers.wsgi import WSGIHandler  # noqa: E402
from django.urls import path  # noqa: E402

urlpatterns = [path("", admin.site.urls)]
admin.site._registry[User].list_per_page = 300


def logged_in(respond):
    def middleware(request):
        request.user = User.objects.get(username="root")
        return respond(request)

    return middleware


class Server(ThreadingMixIn, WSGIServer):
    pass


call_command("migrate", verbosity=0, skip_checks=True)
User.objects.bulk_create(
    User(
        username=f"user{n:03}",
        email=f"box{n * 37 % 900}@example.org",
        last_name="Hopper" if n == 64 else f"Family{n % 53}",
        date_joined=f"2020-01-{n % 28 + 1:02} 12:00",
    )
    for n in range(1, 201)
)
User.objects.create_superuser("root")
server = make_server("127.0.0.1", 0, StaticFilesHandler(WSGIHandler()), Server)
print(server.server_port, flush=True)
server.serve_forever()
