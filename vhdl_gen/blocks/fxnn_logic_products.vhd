-- The products of x and COUNT signed weights, in logic.
--
-- Each two bits of a weight choose a multiple of x, which all weights share: 0, x, 2x or 3x, and for the highest two
-- 0, x, -2x or -x. That takes about a LUT for each bit. Each further stage adds neighbouring parts of a product.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_logic_products is
  generic (
    COUNT        : positive;
    X_WIDTH      : positive;
    X_SIGNED     : boolean;
    WEIGHT_WIDTH : positive
  );
  port (
    clk      : in  std_logic;
    advance  : in  std_logic_vector(1 to logic_product_stages(WEIGHT_WIDTH));
    x        : in  std_logic_vector(X_WIDTH - 1 downto 0);
    weights  : in  std_logic_vector(COUNT * WEIGHT_WIDTH - 1 downto 0);
    products : out std_logic_vector(COUNT * (X_WIDTH + WEIGHT_WIDTH) - 1 downto 0)
  );
end entity fxnn_logic_products;

architecture rtl of fxnn_logic_products is
  constant WIDTH  : positive := X_WIDTH + WEIGHT_WIDTH;
  constant DIGITS : positive := (WEIGHT_WIDTH + 1) / 2;
  constant LEVELS : positive := advance'length - 2;

  -- A part is x times some of a weight's bits. It has room for a sign, which not all parts need.
  subtype part_type is signed(X_WIDTH + 2 * DIGITS downto 0);
  type part_array is array (natural range <>) of part_type;

  -- The part for so many bits of a weight, from the first up. It spares the logic for bits that only repeat its sign.
  function narrowed (part : part_type; first, bits : natural) return part_type is
    constant USED      : positive := X_WIDTH + smaller(bits, WEIGHT_WIDTH - first);
    constant IS_SIGNED : boolean  := X_SIGNED or first + bits >= WEIGHT_WIDTH;
  begin
    return wrapped(lane_of(std_logic_vector(part), 0, USED, IS_SIGNED), part_type'length);
  end function narrowed;

  function doubled (part : part_type) return part_type is
  begin
    return part(part'high - 1 downto 0) & '0';
  end function doubled;

  -- Written as gates, since from a choice of zero Yosys would make a reset for each part's register.
  function chosen (digit : signed(1 downto 0); for_one, for_two, for_three : part_type) return part_type is
  begin
    return (for_one and (part_type'range => digit(0) and not digit(1))) or
           (for_two and (part_type'range => digit(1) and not digit(0))) or
           (for_three and (part_type'range => digit(1) and digit(0)));
  end function chosen;

  function joined (low, high : part_type; shift : positive) return part_type is
  begin
    return (low(low'high downto shift) + high(high'high - shift downto 0)) & low(shift - 1 downto 0);
  end function joined;

  signal once, thrice, negated : part_type;
  signal held_weights          : std_logic_vector(weights'range);
begin
  share : process (clk)
    variable factor : part_type;
  begin
    if rising_edge(clk) then
      if advance(1) = '1' then
        factor       := wrapped(lane_of(x, 0, X_WIDTH, X_SIGNED), factor'length);
        once         <= factor;
        thrice       <= narrowed(joined(factor, factor, 1), 0, 2);
        negated      <= narrowed(-factor, WEIGHT_WIDTH - 1, 1);
        held_weights <= weights;
      end if;
    end if;
  end process share;

  each_weight : for n in 0 to COUNT - 1 generate
    signal weight : signed(2 * DIGITS - 1 downto 0);
    signal parts  : part_array(0 to (LEVELS + 1) * DIGITS - 1);  -- Each level has room for DIGITS of them.
  begin
    weight                                         <= wrapped(lane_of(held_weights, n, WEIGHT_WIDTH), weight'length);
    products((n + 1) * WIDTH - 1 downto n * WIDTH) <= std_logic_vector(wrapped(parts(LEVELS * DIGITS), WIDTH));

    multiply : process (clk)
      variable sum : part_type;
    begin
      if rising_edge(clk) then
        if advance(2) = '1' then
          for digit in 0 to DIGITS - 2 loop
            parts(digit) <= chosen(weight(2 * digit + 1 downto 2 * digit), once, doubled(once), thrice);
          end loop;
          parts(DIGITS - 1) <= chosen(weight(weight'high downto weight'high - 1), once, doubled(negated), negated);
        end if;
        for level in 1 to LEVELS loop
          if advance(2 + level) = '1' then
            for pair in 0 to (DIGITS - 1) / 2 ** level loop
              sum := parts((level - 1) * DIGITS + 2 * pair);
              if (2 * pair + 1) * 2 ** (level - 1) < DIGITS then
                sum := joined(sum, parts((level - 1) * DIGITS + 2 * pair + 1), 2 ** level);
              end if;
              parts(level * DIGITS + pair) <= narrowed(sum, pair * 2 ** (level + 1), 2 ** (level + 1));
            end loop;
          end if;
        end loop;
      end if;
    end process multiply;
  end generate each_weight;
end architecture rtl;
