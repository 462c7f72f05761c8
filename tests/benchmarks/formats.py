"""Time reading and writing each format beside the usual way of doing it, in CPU time.

`python -m tests.benchmarks.formats` prints a Markdown table, of the cases that `--jobs REGEX`
matches. With `--stream`, it also reads a 1 GiB CSV in a fresh process and reports its peak memory.
"""

import argparse
import csv
import dataclasses
import datetime as dt
import io
import json
import re
import subprocess
import sys
import time
from decimal import Decimal
from typing import TypedDict

import attrs
import cattrs
import psutil
import pydantic
import yaml

from storeconn.formats import Decoder, Encoder

ROWS = 50_000
ROUNDS = 5
CHUNK = 1 << 20

converter = cattrs.Converter()
converter.register_structure_hook(Decimal, lambda value, _: Decimal(str(value)))
converter.register_structure_hook(dt.date, lambda value, _: dt.date.fromisoformat(value))
converter.register_structure_hook(dt.datetime, lambda value, _: dt.datetime.fromisoformat(value))

ORDER = {"order_id": str, "customer": str, "quantity": int, "price": float, "country": str}
INVOICE = {"number": str, "issued": dt.date, "paid": dt.datetime, "net": Decimal, "tax": Decimal}
SPARSE = {"id": int, "note": str | None, "count": int | None, "weight": float | None}
WIDE = {f"c{n}": (str, int, float)[n % 3] for n in range(60)}


def record(fields):
    return attrs.frozen(type("Row", (), {"__annotations__": fields}))


Order = record(ORDER)
OrderData = dataclasses.make_dataclass("OrderData", ORDER.items())
OrderDict = TypedDict("OrderDict", ORDER)
OrderModel = pydantic.create_model("OrderModel", **{n: (t, ...) for n, t in ORDER.items()})


@attrs.frozen
class Converting:
    order_id: str = attrs.field(converter=str.upper)
    customer: str
    quantity: int
    price: float
    country: str


@attrs.frozen
class Basket:
    id: int
    orders: list[Order]


def sample(fields, count):
    makers = {
        str: lambda n: f"name {n * 7919 % 100_003}",
        int: lambda n: n * 31 % 5000,
        float: lambda n: n * 37 % 100_000 / 100,
        Decimal: lambda n: f"{n * 37 % 100_000 / 100:.2f}",
        dt.date: lambda n: str(dt.date(2024, 1, 1) + dt.timedelta(n % 700)),
        dt.datetime: lambda n: (dt.datetime(2024, 1, 1) + dt.timedelta(0, n * 61)).isoformat(),
    }
    for cls in (str, int, float):
        makers[cls | None] = lambda n, make=makers[cls]: make(n) if n % 3 else None
    columns = list(enumerate(fields.items()))
    return [{name: makers[t](n + k) for k, (name, t) in columns} for n in range(count)]


def like_users(orders):
    """Give the orders names that are not ASCII, with a comma in one of five."""
    names = ["Müller GmbH", "Søren Ågård", "Dupont, Léa", "Łukasz Żak", "Smith & Sons"]
    return [row | {"customer": f"{names[n % 5]} {n % 997}"} for n, row in enumerate(orders)]


def as_csv(rows, **dialect):
    out = io.StringIO()
    writer = csv.DictWriter(out, list(rows[0]), **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return out.getvalue().encode()


def dict_reader(data):
    return csv.DictReader(io.TextIOWrapper(io.BytesIO(data), "utf-8", newline=""))


def read(path, data, into=None):
    decoder = Decoder(path, "auto", into)
    if not decoder.streams:
        return decoder.document([data])
    chunks = (data[start : start + CHUNK] for start in range(0, len(data), CHUNK))
    return [row for batch in decoder.batches(chunks) for row in batch]


def csv_case(name, rows, into, *, blanks=False, **dialect):
    data = as_csv(rows, **dialect)

    def usual():
        source = dict_reader(data)
        if blanks:
            source = ({key: value or None for key, value in row.items()} for row in source)
        if into is None:
            return list(source)
        if into is OrderModel:
            return [into.model_validate(row) for row in source]
        return [converter.structure(row, into) for row in source]

    peer = {None: "", OrderModel: " + pydantic"}.get(into, " + cattrs")
    return f"CSV, {name}", len(rows), f"DictReader{peer}", usual, lambda: read("a.csv", data, into)


def json_case(name, rows, into):
    data = json.dumps(rows, ensure_ascii=False).encode()

    def usual():
        values = json.loads(data)
        if into is OrderModel:
            return [into.model_validate(value) for value in values]
        return values if into is None else converter.structure(values, list[into])

    peer = {None: "", OrderModel: " + pydantic"}.get(into, " + cattrs")
    ours = lambda: read("a.json", data, into and list[into])  # noqa: E731
    return f"JSON, {name}", len(rows), f"json.loads{peer}", usual, ours


def cases():
    orders = sample(ORDER, ROWS)
    yield csv_case("5 columns, attrs", orders, Order)
    yield csv_case("non-ASCII, some quoted, attrs", like_users(orders), Order)
    yield csv_case("untyped", orders, None)
    yield csv_case("every field quoted, attrs", orders, Order, quoting=csv.QUOTE_ALL)
    yield csv_case("every field quoted, untyped", orders, None, quoting=csv.QUOTE_ALL)
    yield csv_case("dataclass", orders, OrderData)
    yield csv_case("TypedDict", orders, OrderDict)
    yield csv_case("pydantic", orders, OrderModel)
    yield csv_case("attrs with a converter", orders, Converting)
    yield csv_case("dates and Decimals", sample(INVOICE, ROWS), record(INVOICE))
    yield csv_case("optionals", sample(SPARSE, ROWS), record(SPARSE), blanks=True)
    yield csv_case("60 columns", sample(WIDE, ROWS // 10), record(WIDE))
    yield csv_case("60 columns, untyped", sample(WIDE, ROWS // 10), None)
    yield csv_case("50 rows, non-ASCII, attrs", like_users(orders[:50]), Order)
    yield csv_case("40 rows, attrs", orders[:40], Order)
    yield csv_case("3 rows, attrs", orders[:3], Order)
    yield csv_case("3 rows, untyped", orders[:3], None)
    yield json_case("5 fields, attrs", orders, Order)
    yield json_case("non-ASCII, attrs", like_users(orders), Order)
    yield json_case("untyped", orders, None)
    yield json_case("dataclass", orders, OrderData)
    yield json_case("pydantic", orders, OrderModel)
    yield json_case("attrs with a converter", orders, Converting)
    yield json_case("dates and Decimals", sample(INVOICE, ROWS), record(INVOICE))
    baskets = [{"id": n, "orders": orders[n : n + 4]} for n in range(0, ROWS, 4)]
    yield json_case("nested", baskets, Basket)
    yield json_case("3 rows, attrs", orders[:3], Order)
    yield from other_cases(orders)


def other_cases(orders):
    lines = "".join(json.dumps(row) + "\n" for row in orders).encode()
    yield (
        "JSON Lines, attrs",
        ROWS,
        "json.loads + cattrs",
        lambda: [converter.structure(json.loads(line), Order) for line in lines.splitlines()],
        lambda: read("a.jsonl", lines, Order),
    )
    text = yaml.dump(orders[:2000], Dumper=yaml.CSafeDumper).encode()
    yield (
        "YAML, untyped",
        2000,
        "PyYAML's C loader",
        lambda: yaml.load(text, yaml.CSafeLoader),
        lambda: read("a.yaml", text),
    )
    yield (
        "Write CSV, dicts",
        ROWS,
        "DictWriter",
        lambda: as_csv(orders),
        lambda: Encoder("a.csv", orders, None).document(),
    )
    invoices = read("a.csv", as_csv(sample(INVOICE, ROWS)), TypedDict("Invoice", INVOICE))
    for row in invoices:
        del row["paid"]  # DictWriter would put a space for the T.
    yield (
        "Write CSV, dates and Decimals",
        ROWS,
        "DictWriter",
        lambda: as_csv(invoices),
        lambda: Encoder("a.csv", invoices, None).document(),
    )
    records = [Order(**row) for row in orders]
    yield (
        "Write JSON, attrs",
        ROWS,
        "cattrs + json.dumps",
        lambda: json.dumps(converter.unstructure(records), separators=(",", ":")).encode() + b"\n",
        lambda: Encoder("a.json", records, None).document(),
    )


def race(jobs, repeats):
    """Return each job's best CPU time, taking turns so that both meet the same noise."""
    best = [float("inf")] * len(jobs)
    for _ in range(ROUNDS):
        for index, job in enumerate(jobs):
            start = time.process_time()
            for _ in range(repeats):
                job()
            best[index] = min(best[index], (time.process_time() - start) / repeats)
    return best


def stream(size=1 << 30):
    header, _, body = as_csv(sample(ORDER, 20_000)).partition(b"\n")
    chunks = [header + b"\n", *[body] * (size // len(body) + 1)]
    process, peak, rows, start = psutil.Process(), 0, 0, time.process_time()
    for batch in Decoder("a.csv", "csv", Order).batches(chunks):
        rows += len(batch)
        peak = max(peak, process.memory_info().rss)
    seconds = time.process_time() - start
    print(f"\nA 1 GiB CSV: {rows:,} typed rows in {seconds:.0f} s, in {peak / 1e6:.0f} MB at most.")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--jobs", default="")
    parser.add_argument("--stream", action="store_true")
    arguments = parser.parse_args()
    print("| Case | Beside | Its rows/s | storeconn rows/s | Ratio |\n|---|---|---:|---:|---:|")
    for name, rows, peer, usual, ours in cases():
        if not re.search(arguments.jobs, name):
            continue
        if usual() != ours():
            raise SystemExit(f"{name}: the results differ")
        theirs, mine = race([usual, ours], 1 if rows > 100 else 500)
        rates = f"{rows / theirs:,.0f} | {rows / mine:,.0f}"
        print(f"| {name} | {peer} | {rates} | {theirs / mine:.1f}x |", flush=True)
    if arguments.stream:
        code = "from tests.benchmarks.formats import stream; stream()"
        subprocess.run([sys.executable, "-c", code], check=True)


if __name__ == "__main__":
    main()
