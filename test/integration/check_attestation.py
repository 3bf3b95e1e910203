"""Checks the envelope on stdin under the Ed25519 key in the first argument, and prints its statement."""

import json
import sys

from google.protobuf import json_format
from in_toto_attestation.v1 import statement_pb2
from in_toto_attestation.v1.statement import Statement
from securesystemslib.dsse import Envelope
from securesystemslib.signer import SSlibKey

public_key = sys.argv[1]
envelope = Envelope.from_dict(json.load(sys.stdin))
envelope.verify([SSlibKey(public_key, "ed25519", "ed25519", {"public": public_key})], 1)
message = json_format.Parse(envelope.payload, statement_pb2.Statement())
Statement.copy_from_pb(message).validate()
print(json.dumps({"payloadType": envelope.payload_type, **json_format.MessageToDict(message)}))
