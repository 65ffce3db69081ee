"""The published networks in their plainest form: on padded observations, every row through every layer.

Weights are looked up under upstream's names, so this shares nothing with the product but the importer.
"""

import torch
from torch.nn import functional as F

from nmmo_sim.actions import HEADS

HEAD_LAYERS = [
    "attack_style",
    "attack_target",
    "market_buy",
    "inventory_destroy",
    "inventory_give_item",
    "inventory_give_player",
    "gold_quantity",
    "gold_target",
    "move",
    "inventory_sell",
    "inventory_price",
    "inventory_use",
]
OWN_TILE = 112  # The middle of the 225 in view.
ITEM_NUMBERS = [*range(3, 14), 15]
ITEM_SCALE = torch.tensor([10, 10, 10, 100, 100, 100, 40, 40, 40, 100, 100, 100])


class PaddedNetwork:
    """One of the published networks, in float64. Each weight is drawn at random when it is first used.

    The method with an agent's name is its encoder. It returns the trunk, and a vector for each row of the entities,
    the inventory and the market.
    """

    def __init__(self, name, width, layers):
        self.name = name
        self.width = width
        self.weights = {}
        self.lstm = torch.nn.LSTM(width, width, layers).double() if layers else None

    def weight(self, name, *shape, scale=1.0, mean=0.0):
        if name not in self.weights:
            self.weights[name] = (mean + scale * torch.randn(shape, dtype=torch.float64)).requires_grad_()
        return self.weights[name]

    def linear(self, name, x, outputs=None):
        outputs = outputs or self.width
        weight = self.weight(f"{name}.weight", outputs, x.shape[-1], scale=x.shape[-1] ** -0.5)
        return F.linear(x, weight, self.weight(f"{name}.bias", outputs, scale=0.1))

    def conv(self, name, x, outputs, padding=0):
        weight = self.weight(f"{name}.weight", outputs, x.shape[1], 3, 3, scale=(9 * x.shape[1]) ** -0.5)
        return F.conv2d(x, weight, self.weight(f"{name}.bias", outputs, scale=0.1), padding=padding)

    def norm(self, name, x, dims=1):
        shape = x.shape[-dims:]
        weight = self.weight(f"{name}.weight", *shape, scale=0.1, mean=1)
        bias = self.weight(f"{name}.bias", *shape, scale=0.1)
        return F.layer_norm(x, shape, weight, bias)

    def embed(self, name, codes, rows, width=32):
        return self.weight(f"{name}.weight", rows, width)[codes].flatten(-2)

    def mlp(self, name, x):
        return self.linear(f"{name}.model.2", self.linear(f"{name}.model.0", x).relu())

    def tiles(self, image, middle):
        image = self.conv("tile_encoder.tile_conv_1", image, middle).relu()
        return self.linear("tile_encoder.tile_fc", self.conv("tile_encoder.tile_conv_2", image, 8).relu().flatten(1))

    def item_features(self, rows, factor):
        codes = torch.stack([rows[..., 1] + 2, rows[..., 14]], -1).clamp(0, 255)
        return torch.cat([self.embed("item_encoder.embedding", codes, 256), rows[..., ITEM_NUMBERS] * factor], -1)

    def neurips23_start_kit(self, obs, own):
        tile = obs["Tile"]
        entity = obs["Entity"]
        position_in_view = tile[..., :2] - tile[:, [OWN_TILE], :2] + 7
        codes = torch.cat([position_in_view, tile[..., 2:]], -1) + torch.tensor([0, 256, 512])
        tiles = self.tiles(_image(self.embed("tile_encoder.embedding", codes, 768)), 32).relu()
        features = torch.cat([entity[..., :1], F.one_hot(entity[..., 1], 5), entity[..., 2:]], -1).double()
        entities = self.linear("player_encoder.agent_fc", features)

        def encode_items(rows):
            columns = [F.one_hot(rows[..., 1], 18), F.one_hot(rows[..., 14], 2), rows[..., ITEM_NUMBERS].double() / 100]
            return self.linear("item_encoder.fc", torch.cat(columns, -1))

        inventory = encode_items(obs["Inventory"])
        market = encode_items(obs["Market"])
        parts = [
            tiles,
            self.linear("player_encoder.my_agent_fc", features[own]).relu(),
            entities.mean(1),
            inventory.mean(1),
            self.linear("market_encoder.fc", market).mean(1),
            self.linear("task_encoder.fc", obs["Task"]),
        ]
        return self.linear("proj_fc", torch.cat(parts, 1)), entities, inventory, market

    def takeru(self, obs, own):
        entity = obs["Entity"]
        tiles = self.tiles(_image(self.embed("tile_encoder.embedding", obs["Tile"][..., 2:], 256)), 16).relu()
        codes = (entity[..., [0, 1, 8, 10]] + torch.tensor([0, 256, 512, 768])).clamp(0, 255)
        divisors = torch.tensor([256, 256, 100, 1024, 3, 50, 1024, 100, 100, 100, 100, *[10, 100] * 7, 100, 10.0])
        numbers = entity[..., [2, 3, 4, 5, 6, 7, 9, *range(11, 31)]] / divisors.double()
        features = torch.cat([self.embed("player_encoder.embedding", codes, 1024), numbers], -1)
        factors = 1 / ITEM_SCALE.double()
        inventory = self.linear("item_encoder.fc", self.item_features(obs["Inventory"], factors))
        market = self.linear("item_encoder.fc", self.item_features(obs["Market"], factors))
        parts = [
            tiles,
            self.linear("player_encoder.my_agent_fc", features[own]).relu(),
            self.linear("inventory_encoder.fc", inventory.flatten(1)),
            self.linear("market_encoder.fc", market).mean(1),
            self.linear("task_encoder.fc", obs["Task"]),
        ]
        trunk = self.linear("proj_fc", torch.cat(parts, 1))
        return trunk, self.linear("player_encoder.agent_fc", features), inventory, market

    def yaofeng(self, obs, own):
        tile = obs["Tile"]
        entity = obs["Entity"]
        materials = self.embed("tile_encoder.type_embedding", tile[..., 2:], 16, 62)
        image = _image(torch.cat([tile[..., :2] / 128 - 0.5, materials], -1))
        block = "tile_encoder.tile_resnet.model"
        inner = self.norm(f"{block}.1", self.conv(f"{block}.0", image, 64, 1), 3).relu()
        image = (image + self.norm(f"{block}.4", self.conv(f"{block}.3", inner, 64, 1), 3)).relu()
        codes = self.embed("player_encoder.embedding", (entity[..., [0, 8]] + 256).clamp(0, 511), 7936)
        numbers = entity[..., [c for c in range(31) if c not in (0, 8, 10)]]
        features = self.mlp("player_encoder.agent_mlp", torch.cat([codes, numbers], -1)).relu()
        entities = self.norm("player_encoder.agent_norm", self.linear("player_encoder.agent_fc", features)).relu()

        def encode_items(rows):
            encoded = self.mlp("item_encoder.item_mlp", self.item_features(rows, ITEM_SCALE))
            return self.norm("item_encoder.item_norm", encoded).relu()

        inventory = encode_items(obs["Inventory"])
        market = encode_items(obs["Market"])
        parts = [
            self.norm("tile_encoder.tile_norm", self.tiles(image, 32)),
            self.norm("player_encoder.my_agent_norm", self.linear("player_encoder.my_agent_fc", features[own])),
            self.norm("inventory_encoder.norm", self.linear("inventory_encoder.fc", inventory.flatten(1))),
            self.norm("market_encoder.norm", self.linear("market_encoder.fc", market).mean(1)),
            self.norm("task_encoder.norm", self.linear("task_encoder.fc", obs["Task"])),
        ]
        return self.linear("proj_fc", torch.cat(parts, 1).relu()).relu(), entities, inventory, market

    def __call__(self, obs, masks, ticks):
        """Return the logits of each head, and the values. The steps are ordered by tick and then by sequence."""
        own_rows = (obs["Entity"][..., 0] == obs["AgentId"][:, None]).long().argmax(1)
        encode = getattr(self, self.name)
        hidden, entities, inventory, market = encode(obs, own=(torch.arange(len(own_rows)), own_rows))
        if self.lstm:
            hidden = self.lstm(hidden.view(ticks, -1, self.width))[0].flatten(0, 1)
        for_heads = hidden.relu() if self.name == "yaofeng" else hidden
        logits = []
        for head, layer in zip(HEADS, HEAD_LAYERS, strict=True):
            rows = {"Target": entities, "InventoryItem": inventory, "MarketItem": market}.get(head.argument)
            scores = self.linear(f"action_decoder.layers.{layer}", for_heads, head.options if rows is None else None)
            if rows is not None:  # The layer gave a query, and doing nothing scores 0.
                scores = F.pad((rows @ scores[:, :, None])[..., 0], (0, 1))
            logits.append(scores.masked_fill(torch.tensor(masks[head.action][head.argument]) == 0, -1e9))
        return logits, self.linear("value_head", hidden, 1)[:, 0]


def _image(tiles):
    return tiles.transpose(1, 2).unflatten(2, (15, 15))
