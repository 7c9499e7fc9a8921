-- The multipliers, their weights, and an accumulator for each lane.
--
-- In a convolution every lane takes the window's first `terms` elements. Those may span pixels, so a layer with few
-- input channels fills them too. In a depthwise layer each lane takes an element of its own, as its first term.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;
use work.fxnn_npu_pkg.all;

entity fxnn_npu_array is
  generic (
    CORE  : core_type;
    STYLE : string
  );
  port (
    clk         : in  std_logic;
    instruction : in  instruction_type;
    start       : in  std_logic;
    steps       : in  step_array(1 to array_latency(CORE));  -- By the cycles since each was requested
    window      : in  unsigned(8 * CORE.port_bytes - 1 downto 0);
    loads       : in  std_logic_vector(0 to CORE.terms - 1);  -- The term whose weights are written
    load_at     : in  unsigned(ceil_log(CORE.weight_words) - 1 downto 0);
    loaded      : in  unsigned(CORE.lanes * CORE.weight_bits - 1 downto 0);
    sums        : out std_logic_vector(CORE.lanes * CORE.sum_bits - 1 downto 0)
  );
end entity fxnn_npu_array;

architecture rtl of fxnn_npu_array is
  constant INPUT_BITS   : positive := 8 * CORE.input_bytes;
  constant PRODUCT_BITS : positive := smaller(INPUT_BITS + CORE.weight_bits, CORE.sum_bits);
  constant TREE_BITS    : positive := smaller(PRODUCT_BITS + ceil_log(CORE.terms), CORE.sum_bits);
  constant ALWAYS       : std_logic_vector(1 to 8) := (others => '1');

  -- The small part with pairs has no registers to spare between its memories and its multipliers.
  constant HOLDS_WEIGHTS : boolean  := CORE.pairs = 0;
  constant ADDRESSING    : positive := choose(HOLDS_WEIGHTS, READ_LATENCY - 1, READ_LATENCY);
  constant ADDING        : positive := array_latency(CORE) - 1;

  subtype input_type is signed(INPUT_BITS - 1 downto 0);
  type input_array is array (natural range <>) of input_type;
  type row_array is array (0 to CORE.terms - 1) of unsigned(loaded'range);
  type product_array is array (0 to CORE.terms - 1) of std_logic_vector(CORE.lanes * PRODUCT_BITS - 1 downto 0);

  signal word_at             : unsigned(load_at'range) := (others => '0');
  signal reading_at, writing : natural range 0 to CORE.weight_words - 1;
  signal fetched, held, rows : row_array := (others => (others => '0'));
  signal firsts              : input_array(0 to CORE.lanes - 1) := (others => (others => '0'));
  signal shared_terms        : input_array(0 to CORE.terms - 1) := (others => (others => '0'));
  signal shared_products     : product_array;
  signal tree_advances       : std_logic_vector(1 to tree_latency(CORE));
begin
  feed : process (clk)
  begin
    if rising_edge(clk) then
      if start = '1' or (steps(ADDRESSING).valid = '1' and steps(ADDRESSING).last = '1' and
                         steps(ADDRESSING).then_comes /= NEXT_CHANNEL) then
        word_at <= instruction.weights_at(word_at'range);
      elsif steps(ADDRESSING).valid = '1' then
        word_at <= word_at + 1;
      end if;
      held <= fetched;

      for lane in firsts'range loop
        firsts(lane) <= element(window, 0, instruction.source_size, INPUT_BITS);
        if instruction.is_depthwise then
          firsts(lane) <= element(window, lane, instruction.source_size, INPUT_BITS);
        end if;
      end loop;
      for term in shared_terms'range loop
        shared_terms(term) <= element(window, term, instruction.source_size, INPUT_BITS) and
                              (input_type'range => to_logic(not instruction.is_depthwise));
      end loop;
    end if;
  end process feed;

  reading_at <= to_integer(word_at);
  writing    <= to_integer(load_at);
  rows       <= held when HOLDS_WEIGHTS else fetched;

  -- Yosys 0.23 loses an iCE40's multiplier if two plain registers follow it, so a lone term's second has an enable.
  tree_advances <= (others => steps(ADDING - 1).valid or to_logic(CORE.terms > 1));

  each_term : for term in 0 to CORE.terms - 1 generate
    signal is_loaded : boolean;
  begin
    is_loaded <= loads(term) = '1';

    memory : entity work.fxnn_ram
      generic map (
        DEPTH => CORE.weight_words,
        WIDTH => loaded'length,
        STYLE => STYLE
      )
      port map (
        clk      => clk,
        writes   => is_loaded,
        write_at => writing,
        written  => loaded,
        read_at  => reading_at,
        word     => fetched(term)
      );
  end generate each_term;

  -- All lanes take the same element in every term but the first, so those can share their DSP blocks.
  each_shared_term : for term in 1 to choose(CORE.packed > 1, CORE.terms - 1, 0) generate
    signal x       : std_logic_vector(input_type'range);
    signal weights : std_logic_vector(loaded'range);
  begin
    x       <= std_logic_vector(shared_terms(term));
    weights <= std_logic_vector(rows(term));

    multipliers : entity work.fxnn_shared_products
      generic map (
        COUNT        => CORE.lanes,
        X_WIDTH      => INPUT_BITS,
        X_SIGNED     => true,
        WEIGHT_WIDTH => CORE.weight_bits,
        DSPS         => (CORE.lanes + CORE.packed - 1) / CORE.packed,
        PACKED       => CORE.packed,
        SPACING      => PRODUCT_BITS,
        STAGES       => 3
      )
      port map (
        clk      => clk,
        advance  => ALWAYS(1 to 3),
        x        => x,
        weights  => weights,
        products => shared_products(term)
      );
  end generate each_shared_term;

  each_lane : for lane in 0 to CORE.lanes - 1 generate
    signal lane_inputs   : std_logic_vector(CORE.terms * INPUT_BITS - 1 downto 0);
    signal lane_weights  : std_logic_vector(CORE.terms * CORE.weight_bits - 1 downto 0);
    signal lane_products : std_logic_vector(CORE.terms * PRODUCT_BITS - 1 downto 0);
    signal step_sum      : signed(TREE_BITS - 1 downto 0);
    signal total         : signed(CORE.sum_bits - 1 downto 0) := (others => '0');
  begin
    operands : for term in 0 to CORE.terms - 1 generate
      lane_inputs((term + 1) * INPUT_BITS - 1 downto term * INPUT_BITS) <=
        std_logic_vector(firsts(lane)) when term = 0 else std_logic_vector(shared_terms(term));
      lane_weights((term + 1) * CORE.weight_bits - 1 downto term * CORE.weight_bits) <=
        std_logic_vector(rows(term)((lane + 1) * CORE.weight_bits - 1 downto lane * CORE.weight_bits));
    end generate operands;

    one_by_one : if CORE.pairs = 0 and CORE.packed = 1 generate
      multipliers : entity work.fxnn_products
        generic map (
          LANES     => CORE.terms,
          A_WIDTH   => INPUT_BITS,
          B_WIDTH   => CORE.weight_bits,
          OUT_WIDTH => PRODUCT_BITS,
          LIMITS    => CORE.limits,
          STAGES    => product_latency(CORE)
        )
        port map (
          clk      => clk,
          advance  => ALWAYS(1 to product_latency(CORE)),
          a        => lane_inputs,
          b        => lane_weights,
          products => lane_products
        );
    end generate one_by_one;

    packed_lane : if CORE.packed > 1 generate
      first_term : entity work.fxnn_packed_products
        generic map (
          COUNT        => 1,
          SPACING      => PRODUCT_BITS,
          X_WIDTH      => INPUT_BITS,
          X_SIGNED     => true,
          WEIGHT_WIDTH => CORE.weight_bits
        )
        port map (
          clk      => clk,
          advance  => ALWAYS(1 to 3),
          x        => lane_inputs(INPUT_BITS - 1 downto 0),
          weights  => lane_weights(CORE.weight_bits - 1 downto 0),
          products => lane_products(PRODUCT_BITS - 1 downto 0)
        );

      other_terms : for term in 1 to CORE.terms - 1 generate
        lane_products((term + 1) * PRODUCT_BITS - 1 downto term * PRODUCT_BITS) <=
          shared_products(term)((lane + 1) * PRODUCT_BITS - 1 downto lane * PRODUCT_BITS);
      end generate other_terms;
    end generate packed_lane;

    two_by_two : for pair in 0 to choose(CORE.pairs = 0, 0, CORE.terms / 2) - 1 generate
      constant HAS_DSP : boolean := lane * CORE.terms / 2 + pair < CORE.pairs;
    begin
      in_dsp : if HAS_DSP generate
        multipliers : entity work.fxnn_product_pair
          port map (
            clk      => clk,
            enable   => '1',
            a        => lane_inputs(16 * pair + 15 downto 16 * pair),
            b        => lane_weights(16 * pair + 15 downto 16 * pair),
            products => lane_products(32 * pair + 31 downto 32 * pair)
          );
      end generate in_dsp;

      in_logic : for term in 2 * pair to 2 * pair + choose(HAS_DSP, -1, 1) generate
        multiplier : entity work.fxnn_npu_byte_product
          port map (
            clk     => clk,
            a       => lane_weights(8 * term + 7 downto 8 * term),
            b       => lane_inputs(8 * term + 7 downto 8 * term),
            product => lane_products(16 * term + 15 downto 16 * term)
          );
      end generate in_logic;
    end generate two_by_two;

    tree : entity work.fxnn_adder_tree
      generic map (
        TERMS     => CORE.terms,
        WIDTH     => PRODUCT_BITS,
        SUM_WIDTH => TREE_BITS,
        RADIX     => 2,
        STAGES    => tree_latency(CORE)
      )
      port map (
        clk     => clk,
        advance => tree_advances,
        addends => lane_products,
        sum     => step_sum
      );

    accumulate : process (clk)
    begin
      if rising_edge(clk) then
        if steps(ADDING).valid = '1' then
          total <= total + step_sum;
          if steps(ADDING).first = '1' then
            total <= resize(step_sum, total'length);
          end if;
        end if;
      end if;
    end process accumulate;

    sums((lane + 1) * CORE.sum_bits - 1 downto lane * CORE.sum_bits) <= std_logic_vector(total);
  end generate each_lane;
end architecture rtl;
