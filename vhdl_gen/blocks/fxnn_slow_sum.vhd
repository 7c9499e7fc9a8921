-- A sum of products that are made one at a time: BIT_BY_BIT on one adder, or else on one multiplier.
--
-- start takes a and b, and with is_first replaces the sum by augend. is_busy is high from the next cycle, until the
-- sum has that product: for b_bits cycles bit by bit, and else for one more than the product's stages.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_slow_sum is
  generic (
    A_WIDTH    : positive;
    B_WIDTH    : positive;
    SUM_WIDTH  : positive;  -- The sum wraps round.
    BIT_BY_BIT : boolean;
    LIMITS     : operand_limits := NO_LIMITS
  );
  port (
    clk      : in  std_logic;
    rst      : in  std_logic;
    start    : in  std_logic;
    is_first : in  std_logic;
    augend   : in  signed(SUM_WIDTH - 1 downto 0);
    a        : in  signed(A_WIDTH - 1 downto 0);
    b        : in  signed(B_WIDTH - 1 downto 0);
    b_bits   : in  natural range 0 to B_WIDTH;  -- So many hold b, with its sign.
    is_busy  : out std_logic;
    sum      : out signed(SUM_WIDTH - 1 downto 0)
  );
end entity fxnn_slow_sum;

architecture rtl of fxnn_slow_sum is
  constant STAGES : positive := product_stages(A_WIDTH, B_WIDTH, LIMITS);

  signal rest            : natural range 0 to larger(B_WIDTH, STAGES + 1) := 0;  -- Cycles
  signal busy, is_last   : std_logic := '0';
  signal adds, subtracts : std_logic;
  signal addend, total   : signed(SUM_WIDTH - 1 downto 0) := (others => '0');
begin
  is_busy <= busy;
  sum     <= total;

  accumulate : process (clk)
  begin
    if rising_edge(clk) then
      if adds = '1' then
        total <= total + (addend xor (addend'range => subtracts)) + signed'('0' & subtracts);
      end if;
      if busy = '1' then
        rest    <= rest - 1;
        is_last <= to_logic(rest = 2);
        busy    <= not is_last;
      end if;
      if start = '1' then
        rest    <= choose(BIT_BY_BIT, b_bits, STAGES + 1);
        is_last <= to_logic(BIT_BY_BIT and b_bits = 1);
        busy    <= '1';
        if is_first = '1' then
          total <= augend;
        end if;
      end if;
      if rst = '1' then
        busy <= '0';
      end if;
    end if;
  end process accumulate;

  -- The bits of b come from the lowest up. Its last is the sign, which counts below zero.
  on_an_adder : if BIT_BY_BIT generate
    signal bits : signed(B_WIDTH - 1 downto 0) := (others => '0');
  begin
    adds      <= busy and bits(0);
    subtracts <= is_last;

    shift : process (clk)
    begin
      if rising_edge(clk) then
        addend <= addend(SUM_WIDTH - 2 downto 0) & '0';
        bits   <= '0' & bits(B_WIDTH - 1 downto 1);
        if start = '1' then
          addend <= wrapped(a, SUM_WIDTH);
          bits   <= b;
        end if;
      end if;
    end process shift;
  end generate on_an_adder;

  on_a_multiplier : if not BIT_BY_BIT generate
    constant ALWAYS : std_logic_vector(1 to STAGES) := (others => '1');

    signal held_a  : std_logic_vector(A_WIDTH - 1 downto 0) := (others => '0');
    signal held_b  : std_logic_vector(B_WIDTH - 1 downto 0) := (others => '0');
    signal product : std_logic_vector(SUM_WIDTH - 1 downto 0);
  begin
    adds      <= busy and is_last;
    subtracts <= '0';
    addend    <= signed(product);

    hold : process (clk)
    begin
      if rising_edge(clk) then
        if start = '1' then
          held_a <= std_logic_vector(a);
          held_b <= std_logic_vector(b);
        end if;
      end if;
    end process hold;

    multiplier : entity work.fxnn_products
      generic map (
        LANES     => 1,
        A_WIDTH   => A_WIDTH,
        B_WIDTH   => B_WIDTH,
        OUT_WIDTH => SUM_WIDTH,
        LIMITS    => LIMITS,
        STAGES    => STAGES
      )
      port map (
        clk      => clk,
        advance  => ALWAYS,
        a        => held_a,
        b        => held_b,
        products => product
      );
  end generate on_a_multiplier;
end architecture rtl;
