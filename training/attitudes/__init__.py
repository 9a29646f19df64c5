"""Trains the attitude reader of `crag_assets.linking.attitude`."""
