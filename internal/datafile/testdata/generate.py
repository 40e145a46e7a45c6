"""Writes the sample files beside this one. Run it with scripts/hadoop python."""

import datetime
import decimal
from pathlib import Path

import pyarrow as pa
from pyarrow import orc, parquet

HERE = Path(__file__).parent
ROWS = pa.table(
    {
        "ID": pa.array([1, 2, 3], pa.int64()),
        "n": pa.array([1, 2, 3], pa.int32()),
        "name": ["a", "b", None],
        "price": pa.array([decimal.Decimal("1.50")] * 3, pa.decimal128(9, 2)),
        "at": pa.array([datetime.datetime.fromisoformat("2027-01-02")] * 3, pa.timestamp("us")),
        "items": [[{"sku": "x", "count": 1}], [], None],
        "tags": pa.array([[("k", 1.5)], [], None], pa.map_(pa.string(), pa.float64())),
    }
)

parquet.write_table(ROWS, HERE / "rows.parquet", row_group_size=2, store_schema=False)
orc.write_table(ROWS.select(["ID", "name"]), HERE / "rows.orc")
