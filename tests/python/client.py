"""Trains a small ensemble on a Tutti cluster, and prints its estimates.

Usage: TUTTI_JOIN=... client.py TRAIN VALIDATION ESTIMATE, each a stored dataset.
The `tutti.v1` modules are generated from proto/: see docs/clusters.md.
"""

import hashlib
import os
import ssl
import sys
from urllib.parse import urlsplit

import grpc
from tutti.v1 import coordinator_pb2, coordinator_pb2_grpc


def connect(join: str) -> grpc.Channel:
    """Opens a channel to the coordinator that a join string names."""
    url = urlsplit(join.strip())
    if not (url.hostname and url.port and url.username):
        sys.exit("the join string is not tutti://TOKEN@HOST:PORT/FINGERPRINT")
    address = url.netloc.partition("@")[2]

    # grpcio cannot pin a fingerprint. It can trust one certificate and no other.
    certificate = ssl.get_server_certificate((url.hostname, url.port), timeout=10)
    digest = hashlib.sha256(ssl.PEM_cert_to_DER_cert(certificate)).hexdigest()
    if digest != url.path[1:]:
        sys.exit(f"the certificate of {address} does not have the fingerprint given")
    credentials = grpc.composite_channel_credentials(
        grpc.ssl_channel_credentials(certificate.encode()),
        grpc.access_token_call_credentials(url.username),
    )
    options = [("grpc.ssl_target_name_override", "tutti")]
    return grpc.secure_channel(address, credentials, options)


def main(train: str, validation: str, estimate: str) -> None:
    request = coordinator_pb2.JobRequest(
        ensemble=train,
        training=coordinator_pb2.Training(dataset=train, validation=validation, members=2, epochs=4, batch=4),
        estimate=[estimate],
        precision=coordinator_pb2.PRECISION_F32,
    )
    with connect(os.environ["TUTTI_JOIN"]) as channel:
        coordinator = coordinator_pb2_grpc.CoordinatorStub(channel)
        job = coordinator_pb2.JobRef(id=coordinator.Submit(request).id)
        *_, ended = coordinator.Watch(job)
        if ended.state != coordinator_pb2.JOB_STATE_FINISHED:
            sys.exit(f"job {job.id} did not finish: {ended.error or 'cancelled'}")
        print(coordinator.GetResult(job).estimates_json)


if __name__ == "__main__":
    main(*sys.argv[1:])
