"""What Dagster has recorded of the sample's assets."""

import dagster as dg
from dagster._core.definitions.data_version import CachingStaleStatusResolver, StaleStatus
from dagster._core.loader import LoadingContextForTest

from crag_assets.defs.definitions import defs


def key(step):
    return dg.AssetKey(["sample", step])


def metadata(instance, step, month=None):
    wanted = dg.AssetRecordsFilter(key(step), asset_partitions=month and [month])
    [latest] = instance.fetch_materializations(wanted, 1).records
    return {label: value.value for label, value in latest.asset_materialization.metadata.items()}


def check(instance, step, name):
    record = instance.get_latest_asset_check_evaluation_record(dg.AssetCheckKey(key(step), name))
    return record.event.dagster_event.event_specific_data


def stale(instance):
    """As the UI works it out, which Dagster offers no public call for."""
    graph = defs().resolve_asset_graph()
    resolver = CachingStaleStatusResolver(instance, graph, LoadingContextForTest(instance))
    keys = graph.materializable_asset_keys
    return {each.path[-1] for each in keys if resolver.get_status(each) != StaleStatus.FRESH}


def failure(result):
    [event] = result.get_step_failure_events()
    assert not event.step_failure_data.error.stack
    return event.step_failure_data.user_failure_data.description
