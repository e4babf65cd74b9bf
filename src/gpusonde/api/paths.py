import os

PathName = str | os.PathLike[str]
