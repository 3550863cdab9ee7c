"""Every constant that trades accuracy, time or memory, with its reason.

Limits on input are in `io/limits.py`. Guards against rounding stay beside their formulas.
"""

# Reading

READ_CELLS = 1 << 20  # At once: 16 MiB, which hides Python's overhead and barely shows in memory.
READ_CHARACTERS = 1 << 18  # Of a wide table's lines at once, which then stay in the CPU's cache.
READ_ROWS = 1 << 16  # Of a long table at once. Each is several Python strings.

# Tables in memory and in stores

IN_MEMORY_NONZERO = 1 << 21  # A table up to this size (32 MiB of cells) never touches the disk.
SHARD_NONZERO = 1 << 20  # A shard loads in milliseconds, and a billion cells make only a thousand.
SAMPLE_COST = 8  # A sweep spends about as long on a sample as on this many of its cells.
ZARR_CHUNK_ELEMENTS = 1 << 21  # So that each array of a shard is one file, and one request.
CHUNK_NONZERO = (1 << 20, 1 << 22)  # The least and the most that the kernel takes in one call.
CHUNK_NONZERO_PER_TAXON = 2  # A chunk pays for each of its taxa, so a wide table has larger ones.
WRITTEN_CELLS = 1 << 20  # Of a TSV file at once, as text takes several times the numbers' memory.
CELLS_AT_ONCE = 1 << 16  # Expected values take a row of memberships for each cell.

# A store that grows

SEGMENTS_BEFORE_MERGING = 4  # Each costs a few requests to open, which so few don't add up to.
SEGMENT_RATIO = 4  # Each is over so many times the next: a thousand batches make four or five.
DROPPED_KEPT_DAYS = 7  # For readers that can hold no lease, and for backups that are under way.
LEASE_SECONDS = 600  # Without a sign of life. Far more than two machines' clocks differ by.
LOCK_LEASE_SECONDS = 30  # Where there is no flock. The watcher times it by its own clock.
COMMIT_ATTEMPTS = 3  # Beyond the retries that the client makes itself.
REQUEST_SECONDS = 120  # For a part to travel at 1 Mbit/s, with another beside it.
TRANSFER_BYTES = 5 << 20  # A part of a large file. S3 takes none that is smaller.

# Whether a table may join a store

LEAST_SHARED_READS = 0.05  # A batch with less in the store's taxa was processed in another way.
TELLING_CELLS = 5  # Above 1 read. Two blanks can agree in fewer by chance.
TELLING_READS = 5  # Two sequencings agree on so high a count less than one time in five.
SAME_READS_NOISE = 0.3  # Of the counting noise. A sample that was sequenced again has all of it.
COMPARED_SAMPLES = 60  # Of a table, with the store's: enough to tell, in milliseconds.
REFERENCE_SAMPLES = 400  # Of the store, so that most kinds of sample are among them.
REFERENCE_SHARDS = 4  # That those come from, as each must be read.
FEWEST_NUMBERED = 20  # Taxa. Fewer can't show whether ids agree, and no real run has so few.
NUMBERED_COMPARED = 1000  # The taxa with the lowest numbers, which are usually the commonest.
NUMBERED_NEIGHBOURS = 9  # Ids so near each other are about as abundant in any run.
NUMBERED_SHUFFLES = 24  # They give the spread of chance to about 15%.
AGREEING_Z = 4.5  # Standard deviations of chance, from which ids agree.
OUT_OF_ORDER_SHARE = 0.05  # Of neighbouring ids. A part of a larger table has 20% or more.
LIKE_ABUNDANCES = 0.5  # Their correlation. Shuffled ids have none.
EVEN_ABUNDANCES = 0.5  # Their SD over their mean. That of a real community is above 2.

# Where the work runs

THREADS_FROM_COST = 200_000  # A step that costs less is mostly Python, where threads only hinder.
MOST_THREADS = 16  # Beyond it, the steps that hold the interpreter's lock dominate.
TASKS_AHEAD = 8  # For each slot: enough to keep it busy, without every result in memory.
FAN_IN = 4  # Sums are combined on the workers so many at a time, so that few reach the driver.
CACHE_SHARE = 0.3  # Of the memory. The rest is for libraries, the task and the shard being loaded.
LEAST_MEMORY_MB = 400  # What a worker's libraries alone take.
OBJECTS_BETWEEN_COLLECTIONS = 20_000  # Of garbage. Python's 700 cost a short command a tenth more.
TRIM_AFTER_SECONDS = 0.5  # Handing memory back takes milliseconds, which a short step would feel.

# Waiting for a cluster

FIRST_WORKER_SECONDS = 3600  # A batch queue may take long to start one.
WORKERS_RETURN_SECONDS = 120  # A nanny, or Kubernetes, replaces a dead one well within it.
WORKER_SILENT_SECONDS = 90  # Our own scheduler then drops it, in time for another to take over.
SILENT_WORKER_GRACE_SECONDS = 300  # Dask's own limit, for a scheduler that is not ours.
TASK_ATTEMPTS = 4  # As in Dask. A task that outlives so many workers is what kills them.
WORKER_RESTART_SECONDS = 20  # A job whose worker is gone for longer has no nanny left.
SCHEDULER_ANSWER_SECONDS = 60  # Twice what Dask itself allows a connection.
WATCH_SECONDS = 1  # Between looks at the workers, while a result is late.
QUEUE_LOOK_SECONDS = 10  # Between looks at a batch queue, and only for jobs that have no worker.
QUEUE_ANSWER_SECONDS = 120  # A busy controller can take a minute.
JOB_ATTEMPTS = 3  # For each worker. So many jobs that do nothing are no accident.

# The pilot: the subsample that calibration, restarts and moves work on

PILOT_NONZERO = 1_000_000  # A sweep of so many takes a millisecond or two.
PILOT_SAMPLES = (2_000, 12_000)  # Enough for 64 blocks, and few enough for quick moves.
PILOT_MOST_READ = 1 << 27  # Non-zeros. Of a larger table, the pilot skips shards.

# Nearly empty samples, which get a block but shape none

NEARLY_EMPTY_SHARE = 0.03  # Of the typical depth. Thinning to less loses more than it brings in.
NEARLY_EMPTY_READS = 500  # But so many show a community, however deep the other samples are.
LEAST_SOUND_SHARE = 0.25  # If fewer samples reach the typical read's depth, that is not typical.
FEW_NEARLY_EMPTY = 0.01  # So small a share of a table on disk is not worth more passes over it.
FEWEST_WHOLE_VALUES = 3  # One or two proportions can be whole numbers by chance.

# Calibration of the hellinger law

REFERENCE_DEPTH_QUANTILE = 0.25  # Most samples are thinned to it, and keep most of their signal.
NOISE_GROUPS = (3, 8)  # Residuals are taken around so many: the coarse structure of most tables.
NOISE_GROUP_SIZE = 8  # Smaller groups would absorb the noise that they are to measure.
LEAST_NOISE_GROUP_SIZE = 4  # But in a tiny table, one group would take all structure for noise.
NOISE_GROUPINGS = 3  # Their estimates are averaged, as k-means varies from run to run.
FULL_SLACK_SAMPLES = 2000  # From here any misfit is significant, so φ takes all the deviance.
MOST_SLACK = 2  # φ over the mean dispersion of the non-zeros: deviance overstates sparse noise.
LEAST_DISPERSION = 1e-3  # For a table with no noise at all.
EXTRA_PENALTY_FROM = 12_000  # Samples. Beyond it, each common taxon would buy a block of its own.
EXTRA_PENALTY_PER_SAMPLE = 0.03  # Nats: enough to stop that in the simulated compendium.

# The negative binomial

CLASS_RATIO = 1.5  # Of neighbouring classes of a margin. A cell's weight is then within 2%.
SEARCH_CLASS_RATIO = 4.0  # The same until the search's last rounds: within 20%, and never too high.
MOST_MEAN_STEPS = 60  # Newton's, for α. Each is at most e-fold, and about four are needed.
MEAN_TOLERANCE = 1e-4  # Of such a step in log α. The next would be its square.
SHAPES = (1e-3, 1e5)  # The least and the most. Above it, counts are as good as Poisson.
SHAPE_TOLERANCE = 0.01  # Of a change in its log, or in a margin's: less than their errors.
SHAPED_EFFORT = 0.2  # Of a restart. The margins move afterwards, by more than a longer one gains.
SHAPE_GAIN = 1e-3  # Of the gain over 1 x 1. A round that adds less moves only a few nodes.
SHAPE_ROUNDS = 10  # Of shape, margins and blocks in turn. Planted tables settle in five.

# Missing and held-out cells

MISSING_CELL_PASSES = 3  # u and v depend on each other, and agree to 0.2% after so many.
LEAST_SEEN_SHARE = 0.01  # A sample with nearly all its cells missing gets at most 100 times its v.
MOST_HIDDEN = 100_000  # Zeros, and non-zeros. Each costs a feature, and so many give a firm score.

# EM

NEGLIGIBLE_NATS = 16  # A block so far behind a node's best (one part in nine million) gets none.
LEAST_MEMBERSHIP = 1e-5  # Smaller ones are not worth keeping in a result.
LEAST_GAIN = 1e-3  # Nats. A sweep that adds less changes no block, however weak the structure.
CREEP_FROM_NODES = 20_000  # More nodes with little evidence creep on for hundreds of sweeps.
CREEP_PER_NODE = 1e-5  # Nats that each of those adds to a sweep without changing a block.
PACE_HORIZON = 10  # Gains shrink, so a fit will gain at most so many times its last sweep's.
TAXON_STEP_COST = 4  # A feature of the taxa costs about so many cells of a sweep, with the M step.
MOST_TAXON_STEPS = 5  # For one sweep. More gain nothing while the samples are held still.
CLIMB_TOLERANCE = 5e-5  # Of the gain over 1 x 1: close enough to compare candidates.
CLIMB_SWEEPS = 60  # A candidate that needs more goes on in the next round, if it wins.
FINAL_TOLERANCE = 1e-6  # Of the gain over 1 x 1: about the precision of float32 memberships.
FINAL_SWEEPS = 500  # Past it, the result says that EM did not converge.
DENSITY_STEPS = 3  # Newton's steps for δ in an M step. The next M step goes on from there.
DENSITY_ALPHA_STEPS = 12  # The most for α under given δ, which starts afresh each time.
DENSITY_TOLERANCE = 1e-5  # A change in θ at which those stop.
NULL_DENSITY_STEPS = 2  # M steps that settle δ in the 1 x 1 model.

# Networks

DAMPED_STEPS = (1, 0.5, 0.25, 0.1, 0.03)  # Shares of a step. A small enough one always gains.
NETWORK_STEP_COST = 6  # In sweeps of its table: a step may be tried twice, and moves read cells.
FEWEST_NETWORK_NODES = 3  # Two have one pair, which leaves nothing to estimate.
LEAST_MUTUAL = 0.1  # Of the mutual edges of chance. Fewer may be repeats in an undirected list.
LEAST_OVERDISPERSION = 1.5  # Of weights. The estimate for Poisson ones stays below it.
REFIT_EDGES = 200_000  # With more, ten searches of resamples would take longer than the fit.

# Co-occurrence

GRAM_TASKS = 32  # At most, as each returns a matrix of all the pairs.
FEWEST_SIGHTINGS = 3  # Samples that have a taxon. Fewer could show no correlation.
MOST_MISSING_SHARE = 0.1  # Of a taxon's cells. Each costs its sample, so with more the taxon goes.
PSEUDOCOUNT_SHARE = 0.05  # Of the cells. Real counts with so many ones would have zeros too.
FEWEST_CORRELATED = (4, 6)  # Taxa and samples. With three taxa, any covariance is the depth's.
SPARCC_EXCLUSIONS = 10  # Of the strongest pairs, as in SparCC and FastSpar.
SPARCC_STRONG = 0.1  # The correlation from which a pair may be excluded, as there.
LEAST_BASIS_VARIANCE = 1e-4  # An estimate can be negative where the correlations are not sparse.
STRATUM_WIDTH = 4  # In log depth, over the root of the samples: each stratum costs one of them.
STRATUM_WIDTHS = (0.2, 0.7)  # Within a twofold depth, a log count is about linear in its log.
CORRELATION_SLACK = 0.02  # Is tested against, not 0: in a compendium any bias would be significant.
EVERYWHERE_SHARE = 0.9  # Of the samples. Such a taxon's log count is about linear in the log depth.
FEWEST_EVERYWHERE = 8  # Such taxa, from which their common factor can be told from their edges.
LEAST_OWN_VARIANCE = 0.01  # Of a taxon's, beside that factor. An estimate can be negative.
FACTOR_ERROR = 3  # Over the taxa: what its fit adds to a variance. Two ends, at 2/3 efficiency.
COMMON_FACTOR_STEPS = 12  # Of reweighting. The pairs in a large module have lost their say by then.
OUTLYING_SCORE = 2.4  # A pair that is so many errors from the bulk has a quarter of the weight.
LINKED_CONFIDENCE = 0.999  # That false edges alone would give a taxon in a module fewer edges.
FEWEST_IN_MODULE = 3  # Two taxa are only an edge.
MODULE_EFFORT = 0.1  # Of a fit's restart. The edges are too uncertain to be worth more.

# Stochastic steps

STOCHASTIC_FROM_NONZERO = 50_000_000  # Below it, an exact sweep takes a fraction of a second.
STEP_SHARE = 1 / 50  # Of the table, so that a dozen steps cost far less than a sweep.
STEP_NONZERO = (300_000, 16_000_000)  # Fewer make α too noisy, and more add no precision.
STEP_CHUNKS = 8  # At least so many stretches of the table, which may be in order of study.
FIRST_STEP_SIZE = 0.9  # A start is soon forgotten, but never wholly in one noisy step.
FORGETTING = 0.6  # The step's decay. Robbins and Monro need more than a half.
CALM_TOLERANCE = 2e-5  # A change in α, against its spread, that counts as none.
CALM_STEPS = 2  # One calm step may be luck.
MOST_TURNS = 4  # Once α has reversed so often, the steps add only noise.
MOST_STOCHASTIC_STEPS = 100  # They have then cost as much as two sweeps.
HEAVY_TAXA = 20_000  # They hold most of the evidence, and are updated in every step.
TAXON_STRIDE = 4  # Of the lighter taxa, every so-manyth is.

# Priors and study effects

MOST_STUDY_EFFECT = 4  # On a taxon's x, up or down: sixteenfold in a common taxon's share.
MOST_TERMS = 100  # Each term is a feature of every node, and a row of the regression.
FEWEST_NUMBERS = 6  # A column with fewer distinct numbers reads as categories.
LONGEST_RUN_OF_CODES = 500  # More whole numbers without a gap are counts of something.
NUMBERS_SHARE = 0.5  # In a column with more of them, a word is taken for a slip of the hand.
INFORMATION_CELLS = 1 << 20  # At once, for standard errors: each node takes terms x blocks.
COEFFICIENT_SD = 5  # Of a weak prior. A category that a block lacks would have an infinite one.
COLD_REGRESSION_STEPS = 40  # Of L-BFGS, from constant proportions.
REGRESSION_STEPS = 5  # From the last M step's, as the next goes on from there.
LEAST_BLOCK_SIZE = 1e-6  # A table of a collection with less membership lacks the block.
COLD_NEWTON_STEPS = 8  # For the tree prior, from no offsets. Later M steps take one.
NEWTON_HALVINGS = 4  # Of a step that lowers the posterior.
FIRST_STRENGTH = 4.0  # σ²: relatives differ by about two units of log-odds.
LEAST_STRENGTH = 0.05  # Below it the tree says nothing.
MOST_STRENGTH = 100.0  # Above it the prior is all or nothing already.
STRENGTH_ROUNDS = 8  # Of MacKay's fixed point, which converges in fewer as a rule.
STRENGTH_TOLERANCE = 0.1  # In log σ². The evidence is flat over so small a change.
STRENGTH_STEPS = 3  # E steps of the taxa in a round, to follow the new σ².
STRENGTH_GAIN = 0.1  # Nats. A step that adds less ends the round.

# Trees

PHYLOGENY_LEADS_FROM = 0.5  # Of the taxa that the taxonomy places: it is finer, but must cover.
SHORTEST_BRANCH = 0.01  # Of the mean length. A branch of zero would tie two taxa for good.
CUT_GROWTH = 4  # From one cut of a phylogeny to the next, much as from rank to rank.
FEWEST_CLADES = 8  # A level with fewer can't show sample blocks.
MOST_CLADES = 15_000  # A level with more costs as much as the taxa do.
LEAST_LEVEL_GROWTH = 2.5  # A level that is nearer the size of the next adds little to it.
TREE_STARTING_BLOCKS = 12  # Of samples, at the coarsest level: merges then remove the extra ones.
INHERITED_NOISE = 0.01  # On a clade's inherited memberships, so that siblings can part.
LEVELS_EFFORT = 0.08  # Of a spectral restart's, for all the coarse levels: they only give a start.
WIDE_TAXA = 30_000  # With fewer taxa, a sweep costs little more at the taxa than at any level.
WIDE_LEAVES_EFFORT = 0.1  # With more, the last level only follows what the others found.

# Restarts

RESTART_WORK = 3e6  # In cells, over the cost of a step: the most restarts that a table gets.
RESTARTS = (2, 9)  # The least and the most of those. One could not be checked by another.
WAVE = 3  # Restarts run so many at a time. Two alone agree too often by chance.
AGREEMENT = 2e-3  # Of the gain over 1 x 1. With the best two so close, more seldom find better.
CROSSES = 2  # The best restart is crossed with so many of the next, which often have a part right.
CROSSES_UP_TO = 300_000  # The cost of a step. Larger tables gain less from it, and pay more.
CROSS_GROWTH = 2  # In blocks. The offcuts beyond it are of a few nodes.
LEAST_OFFCUT = 0.5  # In nodes. A smaller one is only the blur of soft memberships.

# Spectral starts

STARTING_BLOCKS = (16, 24, 8, 12, 16, 4)  # Of samples, by restart. Merges work better than splits.
SVD_POWER_STEPS = 4  # Enough for axes that only seed k-means.
SVD_OVERSAMPLING = 6  # More random directions than axes, so that the last axis is sound too.
KMEANS_STARTS = 3  # One k-means++ start in several misses a group.
KMEANS_STEPS = 15  # EM finishes the job.
DAMPING = 0.1  # Of the mean, added to each scale, so that the smallest nodes can't lead an axis.

# Moves and the climb

SPLIT_POWER_STEPS = 3  # A rough direction will do, and lets repeated tries differ.
SPLIT_EM_STEPS = 5  # Within each block, to tell what its split would gain.
GUIDING_TAXA = 40_000  # The rest of a very wide table say too little to guide a move.
SETTLING_STEPS = 4  # The taxa settle after a move before a sweep, which would blur the samples.
SETTLING_GAIN = 0.01  # Nats. A step that adds less ends that.
NOTABLE_SHARE = 3e-4  # Of the gain over 1 x 1. Scores that are closer are of much the same blocks.
LEAST_NOTABLE = 0.01  # Nats: the same, for a table with no structure.
PATIENCE = 2  # Idle turns of the window, which is partly random, before it closes.
RESTART_PATIENCE = 1  # Only the best restart is worth a second turn, and it gets that later.
JITTER = 0.5  # On the log-rank of moves, and as much more after each idle turn.
FORGETTINGS = 25  # In a turn, over the mean prevalence: samples are held fast only by rare taxa.
FORGOTTEN_SHARE = (0.2, 0.8)  # Of the samples. Fewer fall straight back, and more lose the blocks.
WIDE_DETOUR_SHARE = 0.25  # Of the blocks. A wider detour is a restart in all but name.
NODE_COST = 20  # A step spends about as long on a node as on so many cells.
STEP_OVERHEAD = 50_000  # And on Python, whatever the table, as on so many.
CLIMB_WORK = 6e8  # In cells, after which the window stays shut: a few seconds.
MOST_CLIMB_SWEEPS = 3000  # On a small table, the window has long run idle by then.
WARM_EFFORT = 0.5  # Of a restart's. An earlier model is near the optimum already.
MOST_DRIFT = 1.2  # In the reference depth or φ. Beyond it, the earlier ones misdescribe the data.
MOST_GROWTH = 2  # In samples, since φ was measured. Beyond it, a refit starts cold.

# Rare types, and blocks that differ by noise alone

RARE_TYPES_FROM = 2000  # Samples. Among fewer, a handful of odd ones can lead a split.
MOST_SUSPECTS = 2000  # The samples that fit worst. The pilot sees a type that has more than these.
SUSPECT_SHARE = 0.1  # Of a smaller table: any more are no longer the odd ones.
LEAST_REVIEWED = 50  # Samples of each block, beyond the pilot's if need be: enough for its mean.
FEWEST_COMPARED = 20  # Samples, from which the lack of a common taxon is evidence.
OWN_TAXON_FOLD = 4  # A taxon with so many times its share in a new block starts in one of its own.
OTHER_COMMUNITY = 1 / 3  # Bray-Curtis. The pooled reads of failed samples are nearer their block.
OWN_TAXA_MARGIN = 3  # Over the log of the ways to choose a group, which is all that luck can give.
FALSE_STRUCTURE_RATE = 0.05  # The usual level. The likelihood must also want the false blocks.
KEPT_STRUCTURE_RATE = 0.2  # For blocks of the earlier model, which then seldom go by bad luck.
HALVINGS = 3  # One can put all the telling taxa in the same half.
REPLICATE_DIFFERENCE = 0.1  # Bray-Curtis. Groups of technical replicates can differ by so much.
FEWEST_HALVED_TAXA = 8  # Halves of fewer have no axes to compare, so the likelihood decides.
MOST_HALF_AXES = 5  # Each more thins the test, and what is real shows in the leading ones.
SAMPLES_PER_AXIS = 8  # With fewer, a further axis is only noise.
LOW_DEPTH_QUANTILE = 0.05  # The rest are too few to show as an axis, and a lower one costs power.

# Types

TYPE_SAMPLES = 2000  # Their distances take 16 MB, and more don't move a silhouette.
VALLEY_BANDWIDTH = 0.12  # Of the distance between two means: an empty middle stays empty.
GAP = 2 / 3  # A separation. The density in the valley is then a third of that beside it.
WIDE_GAP = 0.85  # The parts of one habitat, such as teeth and tongue, seldom reach it.
LEAST_SHARE_APART = 0.1  # Of the samples. A few outliers don't make types of a continuum.
MOST_SLICES = 6  # Of a continuum. No number is right, and more are too many to name.

# Stability

RESAMPLE_SHARE = 0.8  # Of the subjects: enough to support the same blocks.
REFIT_NODES = 4000  # Of a large table's samples, and its heaviest taxa: enough for 64 blocks.
REFIT_STEP_COST = 3e6  # In non-zeros. A pilot's step costs less, and ten searches take seconds.
REFIT_SURPLUS = 1.5  # Times the fit's sample blocks, at the start, as k-means misses some.
MIXTURE_SURPLUS = 2  # The same for one axis alone, where no split can mend a miss later.
MIXTURE_STEPS = 15  # Of EM on one axis. Later ones move few nodes.
REFIT_TOLERANCE = 5e-4  # Of the gain over 1 x 1. Later sweeps move hardly any node.

# The map

MAP_AXES = 10  # Four are drawn. Ten keep nine in ten of a sample's neighbours of its own kind.
MAP_POWER_STEPS = 8  # The leading axes are then exact to plotting, and the last nearly so.
TRANSLATION_PRIOR_SAMPLES = 1  # A study that shares no block with another is then not moved.
TREE_SHARES = (0, 0.3, 0.6, 0.8, 0.9, 0.97)  # Of the taxa's variance, that ancestry may explain.
LEAST_AXIS_SHARE = 0.02  # Of an axis's variance, taken to lie between taxa, and also within them.
LEAST_MAP_FOLD = 0.1  # A cell's score is linear, and no mean is below zero.

# Shares, diversity and markers

COMMON_DEPTH_QUANTILE = 0.1  # Diversity is at the lowest depth that is at least half of this one.
SERIES_READS = 8  # With more of a taxon's reads expected, two moments give Shannon's term to 0.001.
MARKER_CELLS = 1 << 21  # Medians and effect sizes are exact up to so many non-zeros.
MARKER_PREVALENCE = 0.25  # Of the side where it is higher: a marker is typical of its group.
MARKER_EFFECT = 0.2  # Cliff's delta. A taxon in a quarter of the group and in no other has 0.25.
MARKER_Z = 2  # Standard errors of that delta, as a small group reaches a large one by chance.
FEWEST_MARKED = 3  # Samples on each side. Nothing is typical of fewer.
MOST_MARKERS = 100  # Of a group, in each direction. Between habitats, nearly every taxon is one.

# Comparisons

CONFIDENCE = 0.95  # Of every interval.
PERMUTATIONS = (199, 9999)  # The least and the most. Beyond them, a fitted tail gives the p-value.
PERMUTATION_WORK = 3e8  # Products in all of one test's permutations: a third of a second.
ENOUGH_REACHED = 200  # Permutations as extreme as the table. They give its p-value to 7%.
UNSEEN_SQUARES = 2  # Added to the residuals of a group with no member: about Wilson's interval.
BEST_EFFECT_PENALTY = 2  # Its q-value is far in a t's tail, which skewed shares make too thin.
FEW_UNITS = 8  # With fewer, a test of a whole level can hardly come out significant.
FEWEST_LEFT_OUT = 3  # Subjects of a category that no subject moves to or from. Fewer are strays.
HIGH_I_SQUARED = 0.75  # From which studies are said to disagree, as is usual.
MOST_CATEGORIES = 1000  # Of a compared column. Each adds a row of effects for every group.
CONFOUNDING_ASSOCIATION = 0.1  # Two yes-or-no columns that agree in 70% of the samples reach it.
CHANCE_CHI_SQUARE = 7  # Times the units, an association is about χ²: chance gives 1% so high.
CONFOUNDING_BINS = 4  # Of a column of numbers, to tell what goes with it.
RECURRING_UNITS = 3  # Samples, or subjects, from which a study counts as having a type.
RECOGNISED_SHARE = 0.5  # Of those, that what was learnt on the other studies must give the type.

# Cognitive maps

COLLINEAR = 1e-6  # Of a predictor's length. With less that is new, rounding would set its weight.
PENALTY_STEP = 0.85  # From one point of a front to the next.
MOST_PARENTS = 70  # Of a node, on its path, which costs their square. Later steps can add more.
PARENTS_PER_STEP = 0.5  # Of a node, for each step seen. With more, BIC falls for an exact fit.
CLIPPED_LOGIT = 7.0  # For the first fit of clipped values, whose own logits say only how far.
REWEIGHTINGS = 12  # The most for a node. Its parents settle in three, unless the map is steep.
GIBBS_PASSES = 100  # Over a noisy node's parents, at the end. Three times as many gain nothing.
PARENTS_TRIED = 40  # Beyond a node's own, in each of those: the ones that its residuals pull most.

# Time. Lengths are in usual steps.

LIKE_STEPS_RATIO = 1.5  # Of two times between visits that are taken as meant to be the same.
LONGEST_PAIR = 6  # Visits further apart tell little of a single step, and slow its estimate.
PAIRS_KEPT = 0.8  # The least share of the pairs that the default step must leave within that.
AT_ONCE = (0.5, 0.25)  # Before and after a visit. Its own next one is later than that.
NETWORK_STEP = (0.4, 2.5)  # The least and the most: edges still show after one missed visit.
JACKKNIFE_PARTS = 50  # Of the subjects, each left out in turn. More would narrow no interval.
MARKOV_TOLERANCE = 1e-7  # Of a chance. The jackknife's differences are far larger.
MARKOV_ITERATIONS = 200  # With a tenth of the visits missed, about ten are needed.
MOST_GROUPS = 50  # Of a grouping column, or of an input's categories.
CLADE_NODES = 40  # The most abundant, as nodes. The rest are pooled.
MIXED_SITES_SHARE = 0.25  # If so many visits have repeats, and so many of those differ in type.
NAMESAKES_SHARE = 0.4  # Of an id's visits. If more recur in another study, it is another person.
FEW_BLANKS = 0.1  # Of an input's cells: so few are taken as oversights, and more as meaning none.
HALF_LIVES = (1, 3, 10, 1000)  # Of the moving averages in the baseline. The last is a plain mean.
COHORT_HALF_LIFE = 0.3  # So short that the cohort's mean keeps up with a growing infant.
RIVAL_HALF_LIVES = (0.25, 0.5, 1, 1.5, 2, 3, 5, 8, 13, 20, 1000)  # The best is the one to beat.
RECENT_HALF_LIFE = 1.5  # Of the level that a forecast measures a source from: too short for drift.
DRIFT_STEPS = 3  # The spline's bandwidth. Of a swing of 30 steps 2% is left, and 86% of one of 10.
SHORTEST_SPLINE_STEP = 0.1  # Nearer visits would make the spline's equations singular.
LEAST_VARIANCE = 0.25  # Of a node, over the median, so that none is taken for a fixed point.
FEWEST_NODES = 4  # With three, to raise one of the others looks the same as to lower the other.
FEWEST_STEPS = 20  # To learn edges from, and to judge them on.
STEPS_PER_PARENT = 10  # The usual rule for a regression.
NO_EDGE_PENALTY = 10.0  # A penalty is a correlation, so none reaches it.
STRONG_EDGE = 0.7  # The correlation at which fronts begin.
CLOSURE_ROUNDS = 6  # From strong edges to weak, each giving back the common change.
EDGE_SCORE = 3.0  # The least z-score of an edge. Chance reaches it three times in a thousand.
WEAKEST_EDGE = 0.1  # A partial correlation. The filters' own bias reaches nearly as far.
DENSEST_SCORE = 0.5  # The z-score at which fronts end.
HOPELESS_SHARE = 0.4  # Of that score. Edges below it are dropped together, others one at a time.
FORECAST_SCORE = 2  # Standard errors by which edges must improve the forecast.
MOST_CORRECTION = 3  # Of a log share in one step, should an input leave the range that was seen.
LEAST_ERROR = 0.25  # Of a root, over one read's share: that of counting, which no node can beat.
FIRST_FOLD = 0.4  # Of each subject's visits: those that the first forecasts are learnt from.
FOLDS = 4  # Of the later visits, each forecast from all before it.
SEEN_SHARE = 0.7  # Of each subject's visits, when the forecasts' error is measured on the rest.
EDGE_RESAMPLES = 50  # They give a stability to about 0.07.
STRETCH_STEPS = 10  # Resampled together, where subjects are too few to resample.
USUAL_VISITS = 30  # At the mean shares: the past that is supposed for a state that has none.
LEAST_RESPONSE = 0.001  # A smaller log₂ fold change is not listed.

# Collections

MANY_TABLES = 40  # With more, fitting each alone would take most of the time.
ALONE_AMONG_FEW = (2, 0.06)  # Restarts and effort for a table alone, which only gives a start.
ALONE_AMONG_MANY = (1, 0.01)  # The same, where there are many.
ONE_TASK_NONZERO = 1_000_000  # A smaller table is searched as one task, beside the others.
JOINT_IN_PROCESS_NONZERO = 500_000  # A sweep of fewer is quicker than a task's round trip.
JOINT_STARTS = 2  # The most structured tables, whose blocks the others are matched to.
ALIGN_TRIES = 48  # Random matchings of blocks. They run at once, and each is a few products.
ALIGN_STEPS = 6  # Between the axes. A matching is still by then.
MATCH_SOFTENING = 0.02  # So that a table can still enter the blocks that it was not matched to.
RARE_SHARES = (0.01, 0.03, 0.05)  # A table may do better without the blocks below each share.
RAREST_TRIED = 8  # And without one of its rarest blocks alone.
NARROWING_SWEEPS = 30  # A few nodes move, so EM is soon done.
MOST_PARTS = 4  # Of one cut of a group. Each more costs two joint fits.
GROUP_MERGES_TRIED = 3  # The closest pairs of groups. Each costs a joint fit.

# New samples, and updates

MISFIT_QUANTILE = 0.99  # Of the fitted samples' distances from their blocks.
MISFIT_MARGIN = 1.25  # Times that: new samples did not help to shape their blocks.
MOST_UNKNOWN_SHARE = 0.5  # With more of its reads in unknown taxa, a sample's block is a guess.
NEW_STUDY_PRIOR_SAMPLES = 10  # A new study's effects are shrunk as if by so many without any.
NEW_STUDY_STEPS = 19  # M steps for those effects, between 20 E steps. They are still by then.
NEW_MARGIN_STEPS = 3  # For a negative binomial sample, without blocks and with: then within 1%.
SAME_BLOCK_SHARE = 0.5  # Of either block's members: what it takes to keep a number.

# The server

MOST_UPLOADS = 64  # At once. Each costs only a file, so that stalled ones shut nobody out.
MOST_ASSIGNING = 4  # At once. Each holds a table in memory, and the others wait their turn.
ABANDONED_UPLOAD_HOURS = 12  # The largest upload reaches a bucket sooner, even at 1 Mbit/s.
SHUTDOWN_SECONDS = 5  # For requests, and then for an update. Kubernetes allows 30 in all.

# Reading a result

SURE_PROBABILITY = 0.9  # From which a node's block counts as sure, and likewise as stable.
STABLE_JACCARD = 0.75  # From which a group comes back reliably, by Hennig's rule of thumb.
LEAST_RELATIVES = 4  # Fewer can't show where a taxon would be expected.
LEAST_PURITY = 0.7  # Of those in one block, for a taxon elsewhere to count as departing.
SHUFFLED_SAMPLES = 50_000  # In all, to measure the mutual information of chance to about 0.01.
SHUFFLES = (2, 50)  # The least and the most that this takes.
CONFOUNDED_SHARE = 0.6  # A column that the study determines so far goes with its effect.
TELLING_ASSOCIATION = 0.1  # A metadata column that follows the blocks less is not shown with them.
WORRYING_ASSOCIATION = 0.3  # Blocks that follow the depth or the study so far get a warning.
WORRYING_DEPTH_RATIO = 2  # But not if their median depths are all nearer than this.
NOTABLE_FOLD = 1.5  # A smaller enrichment is not worth naming.
TRACE_SHARE = 1e-4  # A share that is as good as none, added where a zero would have no log.
EFFECTS_SHOWN = 6  # Of a column, in words. The file has them all.
MARKERS_SHOWN = 4  # Of a group, likewise.
AS_GOOD_A_MARKER = 0.85  # Times the best one's Cliff's delta.
MAP_SAMPLES_SHOWN = 4000  # More points only hide those beneath them, and slow a phone.
LEAST_OF_A_BLOCK_SHOWN = 25  # However small its share of the samples is.
MAP_AXES_SHOWN = 6  # That a reader can choose from. The last ones are mostly noise.
VISIBLY_APART = 0.5  # The centres of two types, in standard deviations of a map's samples.
FIRST_AXES_LEAD = 0.25  # In the share of types that are, before other axes are shown first.
COLOURINGS_SHOWN = 100  # Metadata columns, those that the blocks follow most. Each takes 10 kB.
SPECIMENS = (300, 3)  # Samples kept taxon by taxon, and of each block: bars of two pixels.
NAMED_AT_A_RANK = 0.2  # The share of the taxa that must be, for a page to offer that rank.
TAXA_SHOWN = 48  # Rows of a figure whose names can still be read.
CATEGORIES_SHOWN = 40  # Likewise, of a metadata column.
RANGES_SHOWN = 5  # That a column of numbers is cut into.
COLUMNS_SHOWN = 3  # Of the metadata, with each group.
COLUMNS_WEIGHED = 16  # For those places, as several may say the same.
SAME_COLUMN = 0.85  # The adjusted information, or the R² of ranks, of two columns that do.
NAMING_SHARE = 0.8  # Of a group's samples, that must have a word for it to name the group.
NOTABLE_EXCESS = 0.1  # In the share of a group's samples with a value, over that of the others.
NOTABLE_MINORITY = 0.15  # Of a group's samples, for their value to be given second.
CLOSE_ASSOCIATIONS = (0.3, 0.7)  # From which groups follow a column in part, and closely.
STARTS_AGREE = 0.8  # The adjusted Rand index from which two starts found the same blocks.
LISTED_CHARACTERS = (2_500_000, 4_000_000)  # Of taxa and of samples, for a page of under 10 MB.
SAMPLES_IN_FULL = 50_000  # Above, a page lists only their groups: the rest would double its size.
CORRELATIONS_SHOWN = 200  # Rows of their matrix, which is averaged down to that.
ROWS_LISTED = 5000  # Of edges or effects in a page, the strongest. The file has them all.
FRONT_PAGE_ROWS = 20  # Of runs and of files. In a bucket, each takes a request or two.
FRONT_PAGE_LOG = 8  # Lines of an update's log: its last steps.
REFRESH_SECONDS = (5, 300)  # Of the front page, while an update runs and otherwise.
WIDEST_SAID = 100  # The ratio of the ends of a dwell time's interval. A wider one says nothing.
SUBJECTS_SHOWN = 60  # Timelines whose names can still be read.
STATES_SHOWN = 12  # Types in a flow, the most visited. The palette has as many colours.
NODES_SHOWN = 12  # Shares over time, the largest, likewise.
ARROWS_SHOWN = 30  # Edges, the strongest. More make a tangle.
MOVES_SHOWN = 12  # Likewise, the commonest, as each has a number on it.
FEW_VISITS = 0.2  # Of the usual number at a time. Their mean would look like an event.
EDGES_SHOWN = 1000  # Of each sign, shared out among the taxa. More hide the modules.
PANELS_SHOWN = 8  # Groups or subjects, each with its shares over time.
TIMES_SHOWN = 300  # Bins in such a panel: about two pixels each.
GROUPS_SHOWN = 4  # Of a collection, as each adds up to a megabyte.
HEATMAP_BINS = (160, 240)  # Of taxa and of samples: about what the picture can show.
