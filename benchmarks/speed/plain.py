"""The rules of urban.norm written plainly in vectorised torch, for one scene with no lights, signs or speed limits.

Every plan meets every agent and every segment of the map. The baseline is otherwise given all that we have: the same
box distance, scene-only work done beforehand, and nearest segments found without gradient.
"""

import math

import numpy as np
import shapely
import torch
from torch import Tensor

from benchmarks.speed.workloads import around_ego
from normlang import Scene
from normlang.motion.boxes import Box, swept_clearance
from normlang.motion.filters import savgol_matrix
from normlang.motion.frames import unwrap, wrap
from normlang.motion.polyline import Array, Polyline, seen_from
from normlang.scene.road import crossing, drivable_area, edges_of
from normlang.scene.route import route_of
from normlang.scene.tracks import states_at

DT, ROWS, TAIL_STEP, TAIL_ROWS, BRAKING = 0.1, 40, 0.25, 32, 8.0


def penalty(margins: Tensor) -> Tensor:
    """(B,) from (B, ..., T) margins: the mean over time, summed over all else."""
    return margins.clamp_max(0).square().mean(-1).reshape(len(margins), -1).sum(-1)


class Segments:
    def __init__(self, scene: Scene, lines: list[Array]) -> None:
        local = [
            torch.from_numpy(seen_from(line, np.array([scene.ego.x, scene.ego.y, scene.ego.heading]))) for line in lines
        ]
        self.start, steps = torch.cat([line[:-1] for line in local]), torch.cat([line.diff(dim=0) for line in local])
        self.length = steps.norm(dim=-1)
        self.direction = steps / self.length[:, None]
        self.station = self.length.cumsum(0) - self.length
        self.heading = unwrap(self.direction[:, 1].atan2(self.direction[:, 0]))

    def coordinates(self, x: Tensor, y: Tensor, index: Tensor | slice) -> tuple[Tensor, Tensor, Tensor]:
        """Along and across the segments, and the squared distance to them."""
        (x0, y0), (cos, sin) = self.start[index].unbind(-1), self.direction[index].unbind(-1)
        x, y = x - x0, y - y0
        along, across = x * cos + y * sin, y * cos - x * sin
        return along, across, (along - along.clamp_min(0).minimum(self.length[index])) ** 2 + across**2

    @torch.no_grad()
    def squared_distances(self, x: Tensor, y: Tensor) -> Tensor:
        return self.coordinates(x[..., None], y[..., None], slice(None))[2]

    def locate(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Station, signed distance and heading at the nearest segment."""
        index = self.squared_distances(x, y).argmin(-1)
        along, across, squared = self.coordinates(x, y, index)
        return self.station[index] + along, (squared + 1e-12).sqrt() * across.sign(), self.heading[index]


class Plain:
    def __init__(self, scene: Scene) -> None:
        self.scene, self.route = scene, Segments(scene, [route_of(scene).line.points])
        self.edges = Segments(scene, [edge.points for edge in edges_of(drivable_area(scene))])
        self.lanes = Segments(scene, [lane.centerline for lane in scene.lanes])
        self.lane_widths = torch.from_numpy(np.concatenate([lane.width[:-1] for lane in scene.lanes]))
        self.agents, self.present = self._agents(DT * np.arange(ROWS + 1))
        self.later, present_later = self._agents(DT * ROWS + TAIL_STEP * np.arange(TAIL_ROWS + 1))
        self.present_later = present_later.cumsum(-1) > 0
        halves = [(scene.ego.length, scene.ego.width, agent.length, agent.width) for agent in scene.agents]
        self.sizes = torch.tensor(halves, dtype=torch.float64).T / 2
        self.agents_on_route = self.route.locate(self.agents[..., 0], self.agents[..., 1])
        self.crosswalks, self.in_use = self._crosswalks(route_of(scene).line)

    def collisions(self, plans: Tensor) -> Tensor:
        ego = self._with_start(plans)
        return self._collisions(ego, self.route.locate(ego[:, -1:, 0], ego[:, -1:, 1])[0])

    def urban(self, plans: Tensor) -> dict[str, Tensor]:
        """(B,) energies by the rule's name, for the rules that have anything to judge."""
        ego = self._with_start(plans)
        x, y, heading, speed = ego.unbind(-1)
        on_route, box = self.route.locate(x, y), Box(x, y, heading, *self.sizes[:2, 0])
        road = self.edges.locate(*box.corners())[1].amin(0)
        to_crosswalks = self.crosswalks[:, None] - (on_route[0] + self.sizes[0, 0])[:, None]
        return {
            "avoid_collisions": self._collisions(ego, on_route[0][:, -1:]),
            "stay_on_road": penalty(road[:, 1:]),
            "yield_at_crosswalks": self._yielding(to_crosswalks, speed),
            "keep_direction": self._direction(*ego[:, 1:].unbind(-1)),
            "comfortable": self._comfort(heading, speed),
            "no_needless_stop": self._stopping(box, speed, on_route, to_crosswalks),
        }

    def _with_start(self, plans: Tensor) -> Tensor:
        start = plans.new_tensor([0, 0, 0, self.scene.ego.speed]).expand(len(plans), 1, 4)
        return torch.cat([start, around_ego(self.scene, plans)], 1)

    def _collisions(self, ego: Tensor, last_station: Tensor) -> Tensor:
        swept = self._swept(ego[:, None, :, :3], self.agents[None, ..., :3], self.present)
        x, y, heading, speed = ego[:, -1:].unbind(-1)
        times = TAIL_STEP * torch.arange(int(speed.detach().max() / BRAKING / TAIL_STEP) + 2, dtype=torch.float64)
        moving = times.minimum(speed / BRAKING)
        distance = (speed - BRAKING / 2 * moving) * moving
        segment = (torch.searchsorted(self.route.station, last_station + distance) - 1).clamp_min(0)
        course = self.route.heading[segment]
        askew = wrap(heading - course[:, :1])
        turn = (course - course[:, :1] - askew) * ((0.9 - askew.abs()) / 0.5).clamp(0, 1)
        steps, bearing = distance.diff(), heading + (turn[:, 1:] + turn[:, :-1]) / 2
        path = [
            torch.cat([start, steps * part], -1).cumsum(-1) for start, part in ((x, bearing.cos()), (y, bearing.sin()))
        ]
        tail = torch.stack([*path, heading + turn * (distance / self.scene.ego.length).clamp_max(1)], -1)
        later, present = self.later[None, :, : len(times), :3], self.present_later[:, : len(times)]
        in_front = (later[..., 0, 0] - x) * heading.cos() + (later[..., 0, 1] - y) * heading.sin() >= 0
        counts = in_front[..., None] & (times[:-1] <= speed / BRAKING)[:, None]
        braking = self._swept(tail[:, None], later, present).where(counts, math.inf).amin(-1, keepdim=True)
        return penalty(swept - 0.5) + penalty(braking - 0.5)

    def _swept(self, ego: Tensor, agents: Tensor, present: Tensor) -> Tensor:
        poses = torch.cat(torch.broadcast_tensors(ego, agents), -1).movedim(-1, 0)
        end = poses[..., 1:]
        start, sizes = (
            poses[..., :-1].where(present[:, :-1], end),
            self.sizes[:, None, :, None].expand(4, *end.shape[1:]),
        )
        follows = (present[:, :-1] & (torch.arange(end.shape[-1]) > 0)).expand(end.shape[1:]).flatten()
        values = swept_clearance(start.reshape(6, -1, 1), end.reshape(6, -1, 1), sizes.reshape(4, -1, 1), follows)
        return values.view(end.shape[1:]).where(present[:, 1:], math.inf)

    def _yielding(self, distance: Tensor, speed: Tensor) -> Tensor:
        can_stop = distance[..., :1] >= speed[:, None, :1] ** 2 / 8
        entered = (~self.in_use & (distance < 0)).cumsum(-1) > 0
        return penalty(distance.where(can_stop & self.in_use & ~entered, math.inf)[..., 1:])

    def _direction(self, x: Tensor, y: Tensor, heading: Tensor, speed: Tensor) -> Tensor:
        squared = self.lanes.squared_distances(x, y)
        across = (self.lanes.heading - heading.detach()[..., None]).cos() < 0.5**0.5
        lane = (squared + torch.where(squared > (self.lane_widths / 2) ** 2, 200, 100 * across)).argmin(-1)
        return penalty(speed * (heading - self.lanes.heading[lane]).cos() + 2)

    def _comfort(self, heading: Tensor, speed: Tensor) -> Tensor:
        def savgol(signal: Tensor, window: int, order: int, deriv: int = 0) -> Tensor:
            return signal @ torch.from_numpy(savgol_matrix(ROWS, window, order, deriv, DT)).T

        accel, sideways = speed.diff() / DT, speed[:, 1:] * heading.diff() / DT
        smooth, total = savgol(accel, 8, 2), savgol((accel**2 + sideways**2 + 1e-18).sqrt(), 8, 2)
        bounded = [
            (savgol(sideways, 8, 2), 4.89),
            (savgol(smooth, 15, 2, 1), 4.13),
            (savgol(total, 15, 2, 1), 8.37),
            (savgol(heading[:, 1:], 5, 2, 1), 0.95),
            (savgol(heading[:, 1:], 5, 3, 2), 1.93),
        ]
        return penalty(torch.stack([smooth + 4.05, 2.4 - smooth, *(most - value.abs() for value, most in bounded)], 1))

    def _stopping(self, box: Box, speed: Tensor, on_route: tuple[Tensor, ...], to_crosswalks: Tensor) -> Tensor:
        (station, offset, course), (stations, offsets, courses) = on_route, self.agents_on_route
        others = Box(*self.agents[..., :3].unbind(-1), *self.sizes[2:, :, None])
        in_way = (offsets - offset[:, None]).abs() < others.reach_across(courses) + box.reach_across(course)[:, None]
        lead = stations - station[:, None]
        blocking = (in_way & (lead > 0) & (lead - self.sizes[::2].sum(0)[:, None] <= 15) & self.present).any(1)
        waiting = (self.in_use & (to_crosswalks >= -self.scene.ego.length) & (to_crosswalks <= 15)).any(1)
        excused = _soon(blocking, 20) | waiting | (speed[:, :1] < 5 / 3.6)
        return penalty((speed - 5 / 3.6).masked_fill(excused, math.inf)[:, 1:])

    def _agents(self, times: Array) -> tuple[Tensor, Tensor]:
        states, present = map(np.stack, zip(*(states_at(agent, times) for agent in self.scene.agents), strict=True))
        return around_ego(self.scene, states), torch.from_numpy(present)

    def _crosswalks(self, route: Polyline) -> tuple[Tensor, Tensor]:
        """(C,) stations, and (C, T + 1) whether a pedestrian is on each or will be within 1.5 s."""
        ego, walks = self.scene.ego, [walk.polygon for walk in self.scene.crosswalks]
        now, origin = float(route.project([ego.x, ego.y])[0]), np.array([ego.x, ego.y, ego.heading])
        walking = torch.tensor([agent.kind == "pedestrian" for agent in self.scene.agents])[:, None] & self.present
        others = Box(*self.agents[..., :3].unbind(-1), *self.sizes[2:, :, None])
        used = [(others.touches(torch.from_numpy(seen_from(walk, origin))) & walking).any(0) for walk in walks]
        stations = [crossing(route, shapely.Polygon(walk), now) for walk in walks]
        return torch.tensor(stations, dtype=torch.float64), _soon(torch.stack(used), 15)


def _soon(flag: Tensor, steps: int) -> Tensor:
    return torch.nn.functional.pad(flag, (0, steps)).unfold(-1, steps + 1, 1).any(-1)
