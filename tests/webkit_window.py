#!/usr/bin/python3
"""A WebKit browser for WebKitWebDriver, with its profile and downloads in the folder that is its first argument.

WebKit's own MiniBrowser gives a driver only a private window, which stores no photo. This runs in the system's Python.
"""

import sys

import gi

gi.require_version("WebKit2", "4.1")
from gi.repository import Gtk, WebKit2  # noqa: E402

folder = sys.argv[1]
profile = WebKit2.WebsiteDataManager(base_data_directory=f"{folder}/profile", base_cache_directory=f"{folder}/cache")
context = WebKit2.WebContext(website_data_manager=profile)
view = WebKit2.WebView(web_context=context, is_controlled_by_automation=True)
window = Gtk.Window(child=view, default_width=360, default_height=740)


def on_driver(_, session):
    session.set_application_info(WebKit2.ApplicationInfo())
    session.connect("create-web-view", lambda _: view)


def on_destination(download, name):
    download.set_destination(f"{folder}/downloads/{name}")
    return True


context.set_automation_allowed(True)
context.connect("automation-started", on_driver)
context.connect("download-started", lambda _, download: download.connect("decide-destination", on_destination))
view.connect("close", Gtk.main_quit)
window.show_all()
Gtk.main()
