"""run_many on a Dask cluster. The black-box test gives it a network namespace of its own."""

import os
import signal
import warnings
from pathlib import Path
from typing import Any

import distributed
from curfew_jobs import Case, run_many
from support import InFolder, wait_until


class Cluster(InFolder):
    def test_every_case_gets_one_result_though_a_worker_is_killed(self) -> None:
        warnings.simplefilter("ignore")
        dask: Any = distributed
        cases = (
            Case(id=n, command="sleep 0.05; cp a b", files={"a": str(n)}, collect=["b"])
            for n in range(60)
        )
        found = []
        with (
            dask.LocalCluster(
                n_workers=2,
                threads_per_worker=2,
                host="127.0.0.1",
                dashboard_address=None,
            ) as cluster,
            dask.Client(cluster) as client,
        ):
            victim, _ = client.run(os.getpid).values()
            for done in run_many(cases, executor=client.get_executor(), jobs=12):
                found.append((done.id, done.files["b"]))
                if len(found) == 10:
                    os.kill(victim, signal.SIGKILL)
        self.assertCountEqual(found, [(n, b"%d" % n) for n in range(60)])
        wait_until(lambda: not list(Path(os.environ["TMPDIR"]).glob("curfew-*")))

    def tearDown(self) -> None:
        """The helpers of `multiprocessing` last as long as this process."""
