from ..case import case, exact_case

TANH = 4


def recurrent(operators, seeds=4):
    def register(build):
        case(operators, seeds=seeds)(build)
        return case(operators, ("hybrid",), peer_error=0.05)(build)

    return register


def sequence(g, time_major):
    time, batch = g.int(1, 5), g.int(1, 3)
    return g.input(
        [time, batch, g.int(2, 9)] if time_major else [batch, time, g.int(2, 9)], -1, 1
    ), batch


class Lstm:
    """The operands of one direction of an LSTM, with a random choice of its optional parts."""

    def __init__(self, g):
        self.g = g
        self.is_coupled, self.has_peepholes, self.has_projection = g.flag(), g.flag(), g.flag()
        self.units = g.int(2, 9)
        self.width = g.int(2, 9) if self.has_projection else self.units

    def gates(self, make, count=4):
        return [None if self.is_coupled else make()] + [make() for _ in range(count - 1)]

    def input_weights(self, features):
        return self.gates(lambda: self.g.weights([self.units, features]))

    def weights(self, features):
        g = self.g
        peepholes = self.gates(lambda: g.weights([self.units]), 3)
        projection = [g.weights([self.width, self.units]), g.floats([self.width])]
        return [
            *self.input_weights(features),
            *self.input_weights(self.width),
            *(peepholes if self.has_peepholes else [None] * 3),
            *self.gates(lambda: g.floats([self.units])),
            *(projection if self.has_projection else [None] * 2),
        ]

    def states(self, batch):
        return [self.g.state([batch, self.width]), self.g.state([batch, self.units])]

    def norms(self):
        wanted = self.g.flag() and self.g.kind == "float32"
        return self.gates(lambda: self.g.floats([self.units])) if wanted else [None] * 4

    def options(self):
        clips = {"cellClip": self.g.pick(0, 0.7), "projClip": self.g.pick(0, 0.7)}
        return {"fusedActivationFunction": self.g.pick(TANH, TANH, 1), **clips}


@recurrent("LSTM", seeds=6)
def two_lstm_steps(g, name):
    cell, batch, features = Lstm(g), g.int(1, 3), g.int(2, 9)
    operands = cell.weights(features) + cell.states(batch) + cell.norms()
    options = cell.options()
    steps = [g.input([batch, features], -1, 1) for _ in range(2)]
    return [g.op(name, [x, *operands], options="LSTM", **options) for x in steps]


@case("LSTM")
def basic_lstm(g, name):
    batch, features, units = g.shape(3, 3)
    inputs = [g.input([batch, features]), g.input([batch, units])]
    inputs += [
        g.weights([4 * units, features + units]),
        g.floats([4 * units]),
        g.input([batch, units]),
    ]
    outputs = [g.result() for _ in range(4)]
    return g.op(name, inputs, outputs, "LSTM", fusedActivationFunction=TANH, kernelType=1)[:2]


@recurrent("UNIDIRECTIONAL_SEQUENCE_LSTM", seeds=10)
def sequence_lstm(g, name):
    cell, time_major = Lstm(g), g.flag()
    x, batch = sequence(g, time_major)
    inputs = [x, *cell.weights(x.shape[2]), *cell.states(batch), *cell.norms()]
    return g.op(
        name, inputs, options="UnidirectionalSequenceLSTM", timeMajor=time_major, **cell.options()
    )


@exact_case("LSTM UNIDIRECTIONAL_SEQUENCE_LSTM", ("int8",), seeds=3)
def integer_lstm(g, name):
    units, h_quant = g.int(2, 40), (1 / 128, g.int(-3, 3))
    fields = {"fusedActivationFunction": TANH, "cellClip": g.pick(0, 0.9)}
    if name == "LSTM":
        options, batch = "LSTM", g.int(1, 3)
        x = g.input([batch, g.int(2, 9)])
    else:
        options, fields["timeMajor"] = "UnidirectionalSequenceLSTM", g.flag()
        x, batch = sequence(g, fields["timeMajor"])
    weights = [g.weights([units, width]) for width in (x.shape[-1], units) for _ in range(4)]
    biases = [g.bias(units, x, w) for w in weights[:4]]
    h = g.tensor("int8", [batch, units], h_quant, variable=True)
    c = g.tensor("int16", [batch, units], (2.0 ** -g.int(9, 14), 0), variable=True)
    inputs = [x, *weights, *[None] * 3, *biases, None, None, h, c, *[None] * 4]
    y = g.op(name, inputs, g.result(h_quant), options, **fields)
    g.table.operators[-1].intermediates = [g.tensor("int8", [0], h_quant).index for _ in range(5)]
    return y


@case("UNIDIRECTIONAL_SEQUENCE_LSTM")
def diagonal_lstm(g, name):
    cell = Lstm(g)
    cell.has_projection, cell.width = False, cell.units
    x, batch = sequence(g, False)
    inputs = [x, *cell.weights(x.shape[2]), *cell.states(batch)]
    inputs[5:9] = cell.gates(lambda: g.weights([cell.units]))
    return g.op(
        name,
        inputs,
        options="UnidirectionalSequenceLSTM",
        diagonalRecurrentTensors=True,
        **cell.options(),
    )


@recurrent("BIDIRECTIONAL_SEQUENCE_LSTM", seeds=8)
def bidirectional_lstm(g, name):
    cell, time_major = Lstm(g), g.flag()
    x, batch = sequence(g, time_major)
    # LiteRT looks for a row's state in the wrong place when it merges batch-major outputs.
    merges = g.flag() and (time_major or batch == 1)
    features = x.shape[2]
    inputs = [
        x,
        *cell.weights(features),
        *cell.weights(features),
        *cell.states(batch),
        *cell.states(batch),
    ]
    auxiliary = g.pick("none", "own", "shared") if g.kind == "float32" else "none"
    inputs.append(None if auxiliary == "none" else g.input(x.shape))
    for _ in range(2):
        inputs += cell.input_weights(features) if auxiliary == "shared" else [None] * 4
    outputs = [g.result() for _ in range(1 if merges else 2)]
    return g.op(
        name,
        inputs,
        outputs,
        "BidirectionalSequenceLSTM",
        timeMajor=time_major,
        mergeOutputs=merges,
        **cell.options(),
    )


def rnn_operands(g, batch, features):
    units = g.int(2, 9)
    weights = [g.weights([units, features]), g.weights([units, units], limit=0.4)]
    return [*weights, g.floats([units]), g.state([batch, units])]


@recurrent("RNN")
def two_rnn_steps(g, name):
    shape, activation = g.shape(2, 2, low=2), g.pick(1, TANH)
    operands = rnn_operands(g, *shape)
    steps = [g.input(shape, -1, 1) for _ in range(2)]
    return [
        g.op(name, [x, *operands], options="RNN", fusedActivationFunction=activation) for x in steps
    ]


@recurrent("UNIDIRECTIONAL_SEQUENCE_RNN")
def sequence_rnn(g, name):
    fields = {"timeMajor": g.flag(), "fusedActivationFunction": g.pick(0, 1, TANH)}
    x, batch = sequence(g, fields["timeMajor"])
    return g.op(name, [x, *rnn_operands(g, batch, x.shape[2])], options="SequenceRNN", **fields)


@recurrent("BIDIRECTIONAL_SEQUENCE_RNN", seeds=6)
def bidirectional_rnn(g, name):
    # LiteRT's time-major kernel for int8 weights gives wrong results, or crashes.
    time_major = g.flag() and g.kind == "float32"
    fields = {"timeMajor": time_major, "mergeOutputs": g.flag(), "fusedActivationFunction": TANH}
    x, batch = sequence(g, fields["timeMajor"])
    forward, backward = (rnn_operands(g, batch, x.shape[2]) for _ in range(2))
    auxiliary = [None] * 3
    if g.flag() and g.kind == "float32":
        auxiliary = [g.input(x.shape), g.weights(forward[0].shape), g.weights(backward[0].shape)]
    outputs = [g.result() for _ in range(1 if fields["mergeOutputs"] else 2)]
    return g.op(
        name, [x, *forward, *backward, *auxiliary], outputs, "BidirectionalSequenceRNN", **fields
    )


@recurrent("SVDF")
def three_svdf_steps(g, name):
    batch, features, units, memory = g.shape(4, 4, low=2)
    rank = g.int(1, 3)
    operands = [g.weights([units * rank, features]), g.weights([units * rank, memory])]
    operands += [g.floats([units]), g.state([batch, units * rank * memory])]
    fields = {"rank": rank, "fusedActivationFunction": g.int(0, 1)}
    return [
        g.op(name, [g.input([batch, features]), *operands], options="SVDF", **fields)
        for _ in range(3)
    ]
