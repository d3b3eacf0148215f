"""What is added to a divisor that a part at rest can make 0. Each is far below any real one."""

TINY = 1e-9  # for a size
TINY_SUM = 1e-12  # for a product of sizes, or a sum of such products
TINY_DOUBLE = 1e-18  # for the tally's sums, which are in double precision
