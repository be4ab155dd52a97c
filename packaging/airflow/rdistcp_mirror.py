"""An Airflow 3 DAG that mirrors a directory every night. Its worker needs Hadoop's client and rdistcp.jar."""

from datetime import UTC, datetime, timedelta

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, Param

# With `exec`, the signal that ends the task reaches rdistcp, which then kills its application.
# The parameters travel in the environment, so that the shell never interprets a path.
COMMAND: str = 'exec hadoop jar "$JAR" -D "mapreduce.job.queuename=$QUEUE" -update -delete -p "$SOURCE" "$TARGET"'

with DAG(
    dag_id="rdistcp_mirror",
    schedule="@daily",
    start_date=datetime(2025, 1, 1, tzinfo=UTC),
    catchup=False,
    max_active_runs=1,
    params={
        "jar": Param("/opt/rdistcp/lib/rdistcp.jar", type="string"),
        "queue": Param("default", type="string"),
        "source": Param("hdfs://prod/warehouse", type="string"),
        "target": Param("hdfs://dr/warehouse", type="string"),
    },
):
    BashOperator(
        task_id="mirror",
        bash_command=COMMAND,
        env={
            "JAR": "{{ params.jar }}",
            "QUEUE": "{{ params.queue }}",
            "SOURCE": "{{ params.source }}",
            "TARGET": "{{ params.target }}",
        },
        append_env=True,
        # Under -update, a retry copies only what is still missing.
        retries=2,
        execution_timeout=timedelta(hours=12),
    )
