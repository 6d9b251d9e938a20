"""Prints every record in a directory tree of JSON, Avro and Parquet files, as `PATH<tab>JSON`.

Usage: read_lake.py filer|webhdfs URL DIRECTORY. The first is SeaweedFS's HTTP interface.
"""

import io
import json
import sys
import urllib.parse
import urllib.request
from collections.abc import Iterable, Iterator

import fastavro
from pyarrow import parquet

KIND, URL, ROOT = sys.argv[1:]
DIRECTORY_BIT = 1 << 31


def get(path: str, operation: str) -> bytes:
    quoted = urllib.parse.quote(path)
    place = f"{quoted}?limit=100000" if KIND == "filer" else f"/webhdfs/v1{quoted}?op={operation}"
    request = urllib.request.Request(URL + place, headers={"Accept": "application/json"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
        return bytes(reply.read())


def files(directory: str) -> Iterator[str]:
    listing = json.loads(get(directory + "/", "LISTSTATUS"))
    if KIND == "filer":
        entries = [(it["FullPath"], bool(it["Mode"] & DIRECTORY_BIT)) for it in listing["Entries"]]
    else:
        found = listing["FileStatuses"]["FileStatus"]
        entries = [(f"{directory}/{it['pathSuffix']}", it["type"] == "DIRECTORY") for it in found]
    for path, is_directory in entries:
        # Hadoop's readers pass over such files, which are still being written.
        if not path.rsplit("/", 1)[1].startswith("."):
            yield from files(path) if is_directory else [path]


def records(path: str) -> Iterable[object]:
    content = io.BytesIO(get(path, "OPEN"))
    if path.endswith(".avro"):
        return fastavro.reader(content)
    if path.endswith(".parquet"):
        return list(parquet.read_table(content, use_threads=False).to_pylist())
    return map(json.loads, content)


for file in files(ROOT):
    for record in records(file):
        print(file.removeprefix(ROOT), json.dumps(record, default=str), sep="\t")
