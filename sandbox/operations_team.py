"""Who is in the workspace of the operations sample. Every person here is made up."""

from sandbox.directory import BOT_USER_ID, Channel, Group
from sandbox.slack import Sandbox


def move_in(sandbox: Sandbox) -> None:
    """Put the team in place of the support company."""
    sandbox.people = {BOT_USER_ID: sandbox.people[BOT_USER_ID]}
    sandbox.channels = {"C0APPROVALS": Channel("C0APPROVALS", "approvals", {BOT_USER_ID})}
    sandbox.groups = {"sre": Group("S0SRE", ["U0JUN", "U0NOOR", "U0SEOAH"])}
    sandbox.add_person("U0JUN", "Jun Baek", title="SRE")
    sandbox.add_person("U0NOOR", "Noor Aziz", title="On-call rota")
    sandbox.add_person("U0SEOAH", "Seoah Min", title="On-call rota")
    sandbox.add_person("U0LENA", "Lena Cho", title="Operations lead")
    sandbox.add_person("U0DIEGO", "Diego Shin", title="Database admin")
    sandbox.add_person("U0FARAH", "Farah Nam", title="Finance")
    sandbox.add_person("U0BEN", "Ben Ryu", title="Support agent")
    sandbox.add_person("U0ADA", "Ada Hong", title="Countersign admin")
    sandbox.schedules["PSCHED1"].turns = ["U0NOOR", "U0SEOAH"]
