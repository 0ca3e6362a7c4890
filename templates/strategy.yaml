# What the strategy chooses among. A .autoresearch/strategy.yaml in your project is laid over this, key by key.

# Kinds of change, by the experiment's domain. Any other name that a proposer uses becomes one too.
categories:
  engineering: [algorithm, data-structure, caching, batching, allocation, io, concurrency, parameters, simplification]
  marketing: [hook, specificity, benefit, proof, call-to-action, length, tone]
  content: [headline, opening, structure, specificity, examples, length, tone]
  prompts: [instructions, examples, output-format, reasoning-steps, edge-cases, role, length]
  ml: [architecture, optimizer, schedule, regularisation, data, batch-size, initialisation]
  optimization: [method, starting-points, local-refinement, perturbation, formulation, parameters]
  custom: [algorithm, structure, parameters, simplification]

# A proposer names the type of its change. A patch over the type's limits is invalid.
mutations:
  parametric: {about: change values only, files: 3, lines: 40}
  structural_addition: {about: add a function or feature, files: 4, lines: 300}
  structural_removal: {about: take code out, files: 8, lines: 600}
  structural_replacement: {about: swap one implementation for another, files: 4, lines: 500}
  integration: {about: connect existing parts, files: 8, lines: 500}
  architectural: {about: reorganise; also the limit when no type is named, files: 50, lines: 5000}

# Ideas to offer, by category.
patterns:
  algorithm: [Replace a nested scan with a sort or a lookup, Stop as soon as the answer is known, Update a result instead of recomputing it]
  data-structure: [Use a set or map for membership, Keep an index beside the data, Store flat arrays in place of objects]
  caching: [Memoise a pure function that sees repeated arguments, Precompute a table, Move invariant work out of a loop]
  batching: [Make one call for many items, Join output once instead of appending, Use the library's vectorised form]
  allocation: [Reuse a buffer, Stream instead of building a list, Avoid a copy]
  io: [Reuse connections and handles, Load on first use, Read only what is needed]
  concurrency: [Overlap independent waits, Shorten the time a lock is held]
  parameters: [Try a value several times larger or smaller, Let a constant depend on the input]
  simplification: [Remove a layer that only forwards, Add a fast path for the common case, Drop an unused dependency]
  structure: [Put the most important part first, Split what does two jobs]
  hook: [Open with the reader's problem, Open with a surprising fact that is true]
  specificity: [Replace an adjective with a number, Name the audience]
  examples: [Add one example of the hardest case, Show a wrong answer beside the right one]
  instructions: [State the rule that the failures break, Say why a rule matters]
  output-format: [Give the exact form of the answer, Forbid anything around the answer]
  schedule: [Add warm-up, Decay to near zero at the end]
  regularisation: [Add weight decay, Stop early, Augment the inputs]

# Search queries for the technique library.
queries:
  domains:
    web_api: [HTTP service performance, database connection pooling, N+1 query elimination]
    ml_training: [training efficiency tricks, learning rate schedule comparison, mixed precision training]
    cli_tool: [command line start-up time, lazy imports]
    game: [game tree search pruning, move ordering heuristics, evaluation function tuning]
    library: [hot path optimisation, zero-copy API design]
    data_pipeline: [columnar batch processing, streaming aggregation, predicate pushdown]
    optimization: [multi-start local search, basin hopping, constraint handling in numerical optimisation]
  bottlenecks:
    latency: [reducing tail latency, critical path analysis]
    throughput: [batching for throughput, pipeline parallelism]
    memory: [reducing peak memory, compact data structures]
    accuracy: [error analysis methods, ensembling and calibration]
    reliability: [fault tolerance patterns, retry and backoff design]
    scalability: [sharding and partitioning, reducing lock contention]
