-- The multipliers of a dot, with the registers for their operands: TERMS products for each of SUMS sums.
--
-- Each SHARERS sums in a row read the same inputs, and after NEURONS sums the weights repeat, for the next pixel.
-- With PACKED > 0, the products of each input come from fxnn_shared_products, and the inputs share the DSPS out evenly.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_product_array is
  generic (
    SUMS          : positive;
    SHARERS       : positive;
    NEURONS       : positive;
    TERMS         : positive;
    IN_WIDTH      : positive;
    IN_SIGNED     : boolean;
    WEIGHT_WIDTH  : positive;
    PRODUCT_WIDTH : positive;
    SHIFT_ADD     : product_rule := EXACT;
    LIMITS        : operand_limits := NO_LIMITS;
    DSPS          : natural;
    PACKED        : natural;
    SPACING       : natural;
    STAGES        : positive
  );
  port (
    clk      : in  std_logic;
    advance  : in  std_logic_vector(1 to STAGES);
    inputs   : in  std_logic_vector(SUMS / SHARERS * TERMS * IN_WIDTH - 1 downto 0);
    weights  : in  std_logic_vector(NEURONS * TERMS * WEIGHT_WIDTH - 1 downto 0);
    products : out std_logic_vector(SUMS * TERMS * PRODUCT_WIDTH - 1 downto 0)
  );
end entity fxnn_product_array;

architecture rtl of fxnn_product_array is
  constant LANES : positive := SUMS / SHARERS * TERMS;
begin
  one_by_one : if PACKED = 0 generate
    constant WIDTH : positive := operand_width(width_with_sign(IN_WIDTH, IN_SIGNED), SHIFT_ADD);

    signal operands : std_logic_vector(LANES * WIDTH - 1 downto 0);
    signal factors  : std_logic_vector(weights'range);
  begin
    prepare : process (clk)
    begin
      if rising_edge(clk) then
        if advance(1) = '1' then
          for lane in 0 to LANES - 1 loop
            operands((lane + 1) * WIDTH - 1 downto lane * WIDTH) <=
              std_logic_vector(operand(lane_of(inputs, lane, IN_WIDTH, IN_SIGNED), SHIFT_ADD));
          end loop;
          factors <= weights;
        end if;
      end if;
    end process prepare;

    each_sum : for sum in 0 to SUMS - 1 generate
      constant FIRST_LANE   : natural := sum / SHARERS * TERMS;
      constant FIRST_WEIGHT : natural := sum mod NEURONS * TERMS;
    begin
      multipliers : entity work.fxnn_products
        generic map (
          LANES     => TERMS,
          A_WIDTH   => WIDTH,
          B_WIDTH   => WEIGHT_WIDTH,
          OUT_WIDTH => PRODUCT_WIDTH,
          SHIFT_ADD => SHIFT_ADD,
          LIMITS    => LIMITS,
          STAGES    => STAGES - 1
        )
        port map (
          clk      => clk,
          advance  => advance(2 to STAGES),
          a        => operands((FIRST_LANE + TERMS) * WIDTH - 1 downto FIRST_LANE * WIDTH),
          b        => factors((FIRST_WEIGHT + TERMS) * WEIGHT_WIDTH - 1 downto FIRST_WEIGHT * WEIGHT_WIDTH),
          products => products((sum + 1) * TERMS * PRODUCT_WIDTH - 1 downto sum * TERMS * PRODUCT_WIDTH)
        );
    end generate each_sum;
  end generate one_by_one;

  each_input : for lane in 0 to choose(PACKED = 0, 0, LANES) - 1 generate
    signal its_weights  : std_logic_vector(SHARERS * WEIGHT_WIDTH - 1 downto 0);
    signal its_products : std_logic_vector(SHARERS * PRODUCT_WIDTH - 1 downto 0);
  begin
    each_sharer : for n in 0 to SHARERS - 1 generate
      constant PRODUCT : natural := (lane / TERMS * SHARERS + n) * TERMS + lane mod TERMS;
      constant WEIGHT  : natural := PRODUCT mod (NEURONS * TERMS);
    begin
      its_weights((n + 1) * WEIGHT_WIDTH - 1 downto n * WEIGHT_WIDTH) <=
        weights((WEIGHT + 1) * WEIGHT_WIDTH - 1 downto WEIGHT * WEIGHT_WIDTH);
      products((PRODUCT + 1) * PRODUCT_WIDTH - 1 downto PRODUCT * PRODUCT_WIDTH) <=
        its_products((n + 1) * PRODUCT_WIDTH - 1 downto n * PRODUCT_WIDTH);
    end generate each_sharer;

    multipliers : entity work.fxnn_shared_products
      generic map (
        COUNT        => SHARERS,
        X_WIDTH      => IN_WIDTH,
        X_SIGNED     => IN_SIGNED,
        WEIGHT_WIDTH => WEIGHT_WIDTH,
        DSPS         => (DSPS + lane) / LANES,
        PACKED       => PACKED,
        SPACING      => SPACING,
        STAGES       => STAGES
      )
      port map (
        clk      => clk,
        advance  => advance,
        x        => inputs((lane + 1) * IN_WIDTH - 1 downto lane * IN_WIDTH),
        weights  => its_weights,
        products => its_products
      );
  end generate each_input;
end architecture rtl;
