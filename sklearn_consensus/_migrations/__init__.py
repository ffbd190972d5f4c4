"""All that exists for pickles of earlier releases. Importing it makes them open."""

import sys
from types import ModuleType

from .._base.state import MIGRATIONS
from .._cascade.classifier import CascadeClassifier
from .._members.fitting.encoding import LabelEncodedClassifier
from .._members.function import FunctionClassifier
from .._rejection.classifier import RejectOptionClassifier
from .from_version_1 import upgrade_version_1
from .from_version_2 import OldObject, upgrade_version_2
from .from_version_3 import upgrade_version_3

# State versions 1 and 2 name classes by the private modules that then held them. Those
# that no longer hold them are listed here.
_OLD_MODULES: dict[str, dict[str, type]] = {
    "_ensemble.function": {"FunctionClassifier": FunctionClassifier},
    "_ensemble.reject": {"RejectOptionClassifier": RejectOptionClassifier},
    "_members.calling": {"Wiring": OldObject},
    "_members.codes": {"Coded": LabelEncodedClassifier},
    "_members.pool": {"Gaps": OldObject, "Pool": OldObject},
    "_outputs.reader": {"Reader": OldObject},
    "_outputs.stack": {"Stack": OldObject},
    "_selective": {},
    "_selective.cascade": {"CascadeClassifier": CascadeClassifier},
    "_selective.reject": {"RejectOptionClassifier": RejectOptionClassifier},
}

for _path, _classes in _OLD_MODULES.items():
    _name = f"sklearn_consensus.{_path}"
    vars(sys.modules.setdefault(_name, ModuleType(_name))).update(_classes)

MIGRATIONS.update({1: upgrade_version_1, 2: upgrade_version_2, 3: upgrade_version_3})
