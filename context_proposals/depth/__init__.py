"""Stereo depth: disparity, the point cloud, the ground plane and where objects stand."""

from context_proposals.depth.diagnosis import diagnose, pair_fault
from context_proposals.depth.geometry import Depth
from context_proposals.depth.ground import GroundPlane
from context_proposals.depth.location import locate
from context_proposals.depth.matcher import StereoMatcher

__all__ = ["Depth", "GroundPlane", "StereoMatcher", "diagnose", "locate", "pair_fault"]
