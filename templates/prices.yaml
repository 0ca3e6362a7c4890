# Dollars for a million tokens: the list prices that Claude Code 2.1.358 applies, read from the costs it
# reports for known token counts. Add or override models in ~/.config/autoresearch/prices.yaml.
claude-opus-5-6: {input: 4, output: 20, cache_write: 5, cache_read: 0.2}
claude-sonnet-5-6: {input: 2, output: 10, cache_write: 2.5, cache_read: 0.1}
claude-fable-5-2: {input: 8, output: 40, cache_write: 10, cache_read: 0.2}
claude-mythos-5-2: {input: 8, output: 40, cache_write: 10, cache_read: 0.2}
claude-sonnet-5-5: {input: 2, output: 10, cache_write: 2.5, cache_read: 0.1}
claude-fable-5-1: {input: 10, output: 50, cache_write: 12.5, cache_read: 0.25}
claude-opus-5-5: {input: 4, output: 20, cache_write: 5, cache_read: 0.2}
claude-mythos-5-1: {input: 10, output: 50, cache_write: 12.5, cache_read: 0.25}
claude-sonnet-5: {input: 2, output: 10, cache_write: 2.5, cache_read: 0.2}
claude-fable-5: {input: 10, output: 50, cache_write: 12.5, cache_read: 1}
claude-mythos-5: {input: 10, output: 50, cache_write: 12.5, cache_read: 1}
claude-opus-5: {input: 5, output: 25, cache_write: 6.25, cache_read: 0.5}
claude-opus-4-8: {input: 5, output: 25, cache_write: 6.25, cache_read: 0.5}
claude-opus-4-7: {input: 5, output: 25, cache_write: 6.25, cache_read: 0.5}
claude-opus-4-6: {input: 5, output: 25, cache_write: 6.25, cache_read: 0.5}
claude-sonnet-4-6: {input: 3, output: 15, cache_write: 3.75, cache_read: 0.3}
claude-haiku-4-5: {input: 1, output: 5, cache_write: 1.25, cache_read: 0.1}
claude-opus-4-5: {input: 5, output: 25, cache_write: 6.25, cache_read: 0.5}
claude-haiku-5-5: {input: 0.1, output: 0.5, cache_write: 0.125, cache_read: 0.01, long_above: 100000, long_factor: 5}
