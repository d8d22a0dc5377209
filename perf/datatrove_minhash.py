"""datatrove's MinHash deduplication with its default settings. Run by data_prep.py, with datatrove's own Python."""

import sys

from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.dedup import MinhashDedupSignature
from datatrove.pipeline.dedup.minhash import MinhashConfig, MinhashDedupBuckets, MinhashDedupCluster, MinhashDedupFilter
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.writers import JsonlWriter

if __name__ == "__main__":
    shards, out, cores = sys.argv[1], sys.argv[2], int(sys.argv[3])
    kept = JsonlWriter(f"{out}/kept", compression=None)
    steps = [
        ([JsonlReader(shards), MinhashDedupSignature(f"{out}/signatures")], cores),
        ([MinhashDedupBuckets(f"{out}/signatures", f"{out}/buckets")], MinhashConfig().num_buckets),
        ([MinhashDedupCluster(f"{out}/buckets", f"{out}/remove")], 1),
        ([JsonlReader(shards), MinhashDedupFilter(f"{out}/remove"), kept], cores),
    ]
    for number, (pipeline, tasks) in enumerate(steps):
        workers = min(tasks, cores)
        LocalPipelineExecutor(pipeline, tasks, workers, f"{out}/logs/{number}", start_method="fork").run()
