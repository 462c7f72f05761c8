"""The `az` commands that send a folder's events to a queue. Every answer stays text."""

import shlex

from storeconn.cli.commands.init.templates import Answers
from storeconn.trigger import Move
from storeconn.trigger.actions import undated
from storeconn.trigger.config.folders import RESERVED, prefix_of

_KINDS = ("BlobCreated", "BlobRenamed", "DirectoryRenamed")
_BY_ROLE = ("default", "managed", "workload", "client-secret")


def for_events(answers: Answers) -> list[str]:
    """Lines for a POSIX shell."""
    blobs = f"/blobServices/default/containers/{answers.container}/blobs/"
    watched, queue = prefix_of(answers.path), answers.events
    actions = (answers.after_process, answers.after_error)
    ours = [RESERVED, *(undated(action)[0] for action in actions if isinstance(action, Move))]
    inside = [blobs + prefix_of(each) for each in ours if each and each.startswith(watched)]
    subscription = [
        f'az eventgrid system-topic event-subscription create --name {queue} -g "$GROUP"',
        '--system-topic-name "$ACCOUNT-events" --endpoint-type storagequeue',
        f'--endpoint "$ID/queueservices/default/queues/{queue}"',
        "--included-event-types " + " ".join(f"Microsoft.Storage.{kind}" for kind in _KINDS),
        f"--subject-begins-with {shlex.quote(blobs + watched)}",
    ]
    if inside:
        left_out = shlex.join(dict.fromkeys(inside))
        subscription.append(f"--advanced-filter subject StringNotBeginsWith {left_out}")
    show = 'az storage account show --name "$ACCOUNT" -o tsv --query'
    lines = [
        f"ACCOUNT={answers.account or 'YOUR_ACCOUNT'}",
        f"ID=$({show} id)",
        f"GROUP=$({show} resourceGroup)",
        f"LOCATION=$({show} location)",
        "az provider register --namespace Microsoft.EventGrid --wait",
        f'az storage queue create --account-name "$ACCOUNT" --name {queue}',
        "# An account has one system topic. If it is there, use its name below.",
        'az eventgrid system-topic create --name "$ACCOUNT-events" -g "$GROUP" -l "$LOCATION" \\',
        '    --source "$ID" --topic-type Microsoft.Storage.StorageAccounts',
        *" \\\n    ".join(subscription).split("\n"),
    ]
    if answers.sign_in == "sas":
        lines.append("# The SAS must be an account's, with ss=bq, srt=sco and sp=rwdlacup.")
    is_needed = answers.sign_in in _BY_ROLE
    if not is_needed:
        lines.append("# An Entra ID identity in place of this credential would need these roles:")
    for service in ("Blob", "Queue"):
        role = f"--role 'Storage {service} Data Contributor'"
        command = f'az role assignment create --assignee YOUR_IDENTITY {role} --scope "$ID"'
        lines.append(command if is_needed else f"# {command}")
    return lines
