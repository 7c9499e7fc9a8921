-- The exact products of x and COUNT signed weights, from one multiplier.
--
-- The weights lie SPACING bits apart in one operand, so their products lie as far apart in the result. All but the
-- highest are raised by half of their range, which makes them unsigned, and x times that half is taken off afterwards.
--
-- SPACING is the width of a product, or one less. In the second case a product can carry one into the next, and with
-- a signed x it can always borrow one. That changes the next one's lowest bit, whose true value one gate gives.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_packed_products is
  generic (
    COUNT        : positive;
    SPACING      : positive;
    X_WIDTH      : positive;
    X_SIGNED     : boolean;
    WEIGHT_WIDTH : positive range 2 to positive'high
  );
  port (
    clk      : in  std_logic;
    advance  : in  std_logic_vector(1 to 3);
    x        : in  std_logic_vector(X_WIDTH - 1 downto 0);
    weights  : in  std_logic_vector(COUNT * WEIGHT_WIDTH - 1 downto 0);
    products : out std_logic_vector(COUNT * (X_WIDTH + WEIGHT_WIDTH) - 1 downto 0)
  );
end entity fxnn_packed_products;

architecture rtl of fxnn_packed_products is
  constant WIDTH       : positive := X_WIDTH + WEIGHT_WIDTH;
  constant TOP         : natural  := COUNT - 1;
  constant HAS_CARRIES : boolean  := X_SIGNED or SPACING < WIDTH;

  constant HALF : signed(WEIGHT_WIDTH - 1 downto 0) := '1' & (WEIGHT_WIDTH - 2 downto 0 => '0');

  signal factor      : signed(width_with_sign(X_WIDTH, X_SIGNED) - 1 downto 0);
  signal all_weights : signed(TOP * SPACING + WEIGHT_WIDTH - 1 downto 0);
  signal whole       : signed(factor'length + all_weights'length - 1 downto 0);
  signal late_factor : signed(X_WIDTH downto 0);  -- Negated if it is signed, since borrows are added back.
  signal lowest_bits : std_logic_vector(0 to COUNT - 1);

  -- Vivado and Quartus might otherwise make so narrow a product in logic.
  attribute use_dsp   : string;
  attribute multstyle : string;
  attribute use_dsp of whole   : signal is "yes";
  attribute multstyle of whole : signal is "dsp";
begin
  multiply : process (clk)
    variable weight            : signed(WEIGHT_WIDTH - 1 downto 0);
    variable carries           : std_logic_vector(0 to COUNT - 1);  -- Into each product
    variable field, correction : signed(WIDTH - 1 downto 0);
  begin
    if rising_edge(clk) then
      if advance(1) = '1' then
        factor <= lane_of(x, 0, X_WIDTH, X_SIGNED);
        for n in 0 to TOP - 1 loop
          weight := lane_of(weights, n, WEIGHT_WIDTH) xor HALF;
          all_weights((n + 1) * SPACING - 1 downto n * SPACING) <= signed(resize(unsigned(weight), SPACING));
        end loop;
        all_weights(all_weights'high downto TOP * SPACING) <= lane_of(weights, TOP, WEIGHT_WIDTH);
      end if;

      if advance(2) = '1' then
        whole       <= all_weights * factor;
        late_factor <= resize(factor, late_factor'length);
        if X_SIGNED then
          late_factor <= -resize(factor, late_factor'length);
        end if;
        for n in 0 to TOP loop
          lowest_bits(n) <= factor(0) and all_weights(n * SPACING);
        end loop;
      end if;

      if advance(3) = '1' then
        for n in 0 to TOP loop
          carries(n) := to_logic(HAS_CARRIES and n > 0) and (whole(n * SPACING) xor lowest_bits(n));
        end loop;
        for n in 0 to TOP loop
          field      := whole(n * SPACING + WIDTH - 1 downto n * SPACING);
          correction := (0 => carries(n), others => '0');
          if n < TOP then
            correction(WIDTH - 1 downto WEIGHT_WIDTH - 1) := late_factor;
            if SPACING < WIDTH then
              field(WIDTH - 1) := carries(n + 1);
            end if;
          end if;
          if X_SIGNED then
            products((n + 1) * WIDTH - 1 downto n * WIDTH) <= std_logic_vector(field + correction);
          else
            products((n + 1) * WIDTH - 1 downto n * WIDTH) <= std_logic_vector(field - correction);
          end if;
        end loop;
      end if;
    end if;
  end process multiply;
end architecture rtl;
