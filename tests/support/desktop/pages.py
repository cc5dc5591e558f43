"""A small web site on loopback, which records what a browser asks for and submits."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit


def field(label, name, more=""):
    return f"<p><label>{label} <input name={name} {more}></label></p>"


def choice(label, name, *options):
    listed = "".join(f"<option>{each}" for each in options)
    return f"<p><label>{label} <select name={name}>{listed}</select></label></p>"


def form(button, *parts):
    return f"<form method=post>{''.join(parts)}<button>{button}</button></form>"


_TERMS = "<h2>Terms</h2>" + "".join(f"<p>Clause {n} of the terms of sale.</p>" for n in range(40))
_RECEIPT = "<p>We have received it.</p><div>Your number is 4417. See <a href=/terms>terms</a></div>"
_AS_LIST = r"value = value.replace(/\n$/, '\n- ')"
_AS_PHONE = r"this.value=this.value.replace(/\D/g,'').replace(/(...)(...)(.+)/,'($1) $2-$3')"
# As the common libraries of widgets build them: focus stays put, and an option is called active.
_SCRIPTED_CHOICES = """<p><span>Owner</span> <span>*</span> <span id=owner role=combobox tabindex=0
onclick="offer(this, ['Ann', 'Ben'])">Ann</span></p><div><input id=licence role=combobox
aria-label=Licence onfocus="offer(this, ['ISC', 'MIT'])"><div id=shown style="margin-top: -20px">
</div></div><div id=list role=listbox></div><input type=hidden name=chosen id=chosen><script>
function offer(box, names) {
  list.innerHTML = names.map(name => `<p role=option id=${name}>${name}</p>`).join('')
  box.ariaExpanded = true; box.setAttribute('aria-controls', 'list')
  box.setAttribute('aria-activedescendant', names[0])
  list.onclick = ({target}) => {
    (box == owner ? owner : shown).innerText = target.id; chosen.value += target.id
    list.innerHTML = licence.value = ''; box.ariaExpanded = false
  }
}</script>"""
PAGES = {
    "order": form(
        "Place order",
        field("Full name", "name"),
        field("Street", "street"),
        choice("Country", "country", "Austria", "Norway", "Peru", "Portugal"),
        _TERMS,
        field("Standard", "speed", "type=radio value=standard checked"),
        field("Express", "speed", "type=radio value=express"),
        field("Gift wrap", "gift", "type=checkbox"),
    ),
    "profile": form(
        "Save",
        field("Phone", "phone", f'oninput="{_AS_PHONE}"'),
        field("Postcode", "postcode", 'value=N1 oninput="this.value=this.value.toUpperCase()"'),
        field("Password", "password", "type=password value=hunter2"),
    ),
    "trip": form(
        "Send",
        "<label>Port <select name=port><option hidden>Choose<optgroup label=North><option>Oslo"
        "<optgroup label=South><option>Faro<option>Bari</select></label>",
        field("Ship", "ship", "list=ships"),
        "<datalist id=ships><option>Fram</datalist>",
        field("Day", "day", "type=date min=2031-06-01 max=2031-08-31"),
        field("At", "at", "type=time value=00:00"),
        field("Budget", "budget", "type=range max=5000000"),
        field("Tip", "tip", "type=number step=any"),
        field("Sold out", "cabin", "type=checkbox onclick=event.preventDefault()"),
    ),
    "survey": form(
        "Next",
        "<p><label>Message <textarea name=message onkeydown=\"if (event.key == 'Enter'"
        ' && !event.shiftKey) form.submit()"></textarea></label></p>',
        "<select multiple name=topping aria-label=Toppings><option>Ham<option selected>Egg"
        "<optgroup label=Green><option>Kale</optgroup><option>Leek<option>Corn"
        "<option>Feta</select>",
        "<p>Count <input name=count> <input name=unit> <input type=checkbox name=gift> Gift"
        " <input type=checkbox name=rush> Rush</p>",
        "<button type=button>More</button><button name=back value=1>Back</button>",
    ),
    "address": """<div style="height: 100vh"><form method=post>"""
    + _TERMS
    + """<select name=land aria-label=Land onchange="part.innerHTML += ''">
    <option>Peru<option>Chad</select><p id=part><input name=town aria-label=Town></p>
    <table><tr><td>Hour:<td><input name=hour oninput="value = value.padStart(2, 0)"></table>
    <button>Save</button><button type=button aria-expanded=false>Details</button></form></div>""",
    "project": form("Create", _SCRIPTED_CHOICES),
    "outline": form("Save", f'<textarea aria-label=Notes oninput="{_AS_LIST}"></textarea>'),
    "letter": f"<div contenteditable aria-label=Body>{_TERMS}{_TERMS}</div>",
    "drafts": """<div contenteditable aria-label=Body><p>Dear <b>Sam</b></p><p>Hello</p></div>
    <button onclick="if (confirm('Delete all 3 drafts?')) location = '/tidied'">Tidy</button>""",
}


class Site(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.visited, self.submitted = f"http://127.0.0.1:{self.server_port}", [], []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.visited.append(self.path)
        name = urlsplit(self.path).path[1:]
        self._answer(name.title(), PAGES.get(name, f"<p>You are at {self.path}</p>"))

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.server.submitted.append({k: ",".join(v) for k, v in parse_qs(body).items()})
        self._answer("Thank you", _RECEIPT)

    def _answer(self, title, body):
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.end_headers()
        self.wfile.write(f"<!doctype html><title>{title}</title><h1>{title}</h1>{body}".encode())

    def log_message(self, *_):
        pass
