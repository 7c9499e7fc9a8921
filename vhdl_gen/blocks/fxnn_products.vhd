-- Products of two vectors, lane by lane, wrapped at OUT_WIDTH.
-- Operands past the LIMITS are cut into pieces, of which only the highest has a sign.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_products is
  generic (
    LANES     : positive;
    A_WIDTH   : positive;
    A_SIGNED  : boolean := true;
    B_WIDTH   : positive;
    B_SIGNED  : boolean := true;
    OUT_WIDTH : positive;
    SHIFT_ADD : product_rule := EXACT;
    LIMITS    : operand_limits;
    STAGES    : positive  -- As product_stages gives
  );
  port (
    clk      : in  std_logic;
    advance  : in  std_logic_vector(1 to STAGES);
    a        : in  std_logic_vector(LANES * A_WIDTH - 1 downto 0);
    b        : in  std_logic_vector(LANES * B_WIDTH - 1 downto 0);
    products : out std_logic_vector(LANES * OUT_WIDTH - 1 downto 0)
  );
end entity fxnn_products;

architecture rtl of fxnn_products is
  constant A_PIECES : positive := pieces(width_with_sign(A_WIDTH, A_SIGNED), LIMITS(0));
  constant B_PIECES : positive := pieces(width_with_sign(B_WIDTH, B_SIGNED), LIMITS(1));

  function piece (value : signed; number, count, bits : natural) return signed is
  begin
    if number = count - 1 then
      return value(value'high downto number * bits);
    end if;
    return '0' & value((number + 1) * bits - 1 downto number * bits);
  end function piece;
begin
  whole : if STAGES = 1 generate
    multiply : process (clk)
    begin
      if rising_edge(clk) then
        if advance(1) = '1' then
          for lane in 0 to LANES - 1 loop
            products((lane + 1) * OUT_WIDTH - 1 downto lane * OUT_WIDTH) <= std_logic_vector(wrapped(product(
              lane_of(a, lane, A_WIDTH, A_SIGNED), lane_of(b, lane, B_WIDTH, B_SIGNED), SHIFT_ADD), OUT_WIDTH));
          end loop;
        end if;
      end if;
    end process multiply;
  end generate whole;

  -- With one stage, this range is empty.
  in_pieces : for lane in 0 to choose(STAGES = 1, 0, LANES) - 1 generate
    signal parts : std_logic_vector(A_PIECES * B_PIECES * OUT_WIDTH - 1 downto 0);
    signal total : signed(OUT_WIDTH - 1 downto 0);
  begin
    multiply : process (clk)
      variable part : signed(OUT_WIDTH - 1 downto 0);
    begin
      if rising_edge(clk) then
        if advance(1) = '1' then
          for i in 0 to A_PIECES - 1 loop
            for j in 0 to B_PIECES - 1 loop
              part := wrapped(piece(lane_of(a, lane, A_WIDTH, A_SIGNED), i, A_PIECES, LIMITS(0) - 1) *
                              piece(lane_of(b, lane, B_WIDTH, B_SIGNED), j, B_PIECES, LIMITS(1) - 1), OUT_WIDTH);
              parts((i * B_PIECES + j + 1) * OUT_WIDTH - 1 downto (i * B_PIECES + j) * OUT_WIDTH) <=
                std_logic_vector(shift_left(part, i * (LIMITS(0) - 1) + j * (LIMITS(1) - 1)));
            end loop;
          end loop;
        end if;
      end if;
    end process multiply;

    tree : entity work.fxnn_adder_tree
      generic map (
        TERMS     => A_PIECES * B_PIECES,
        WIDTH     => OUT_WIDTH,
        SUM_WIDTH => OUT_WIDTH,
        RADIX     => 2,
        STAGES    => STAGES - 1
      )
      port map (
        clk     => clk,
        advance => advance(2 to STAGES),
        addends => parts,
        sum     => total
      );

    products((lane + 1) * OUT_WIDTH - 1 downto lane * OUT_WIDTH) <= std_logic_vector(total);
  end generate in_pieces;
end architecture rtl;
