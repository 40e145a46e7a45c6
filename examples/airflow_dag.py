"""An Airflow 3 task that publishes a day's output with s3mover.

A retry finishes a load that was killed, and with --id returns the result of one that had finished.
"""

from datetime import UTC, datetime, timedelta

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG

with DAG("publish_sales", schedule="@daily", start_date=datetime(2027, 1, 1, tzinfo=UTC), params={"lake": "s3://lake"}):
    BashOperator(
        task_id="publish",
        # Templates go through the environment, where the shell cannot take them for commands.
        bash_command='exec s3mover load --overwrite --require-success --id "sales-$DAY" "$LAKE/staging/$DAY" "$LAKE/warehouse/sales"',
        env={"LAKE": "{{ params.lake }}", "DAY": "{{ ds }}"},
        append_env=True,
        retries=3,
        retry_delay=timedelta(minutes=1),
    )
