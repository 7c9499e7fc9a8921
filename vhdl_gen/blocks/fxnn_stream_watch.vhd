-- Tells when every sample that has begun is answered. While that is `wanted`, it lets no further sample begin, but on
-- an input that lags behind another. The inputs come first in each vector, and then the outputs.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_stream_watch is
  generic (
    INPUTS : positive;
    -- Of a sample on each port. With 0, an input's mark starts a sample. With -1, only a port's mark ends one.
    BEATS  : integer_array
  );
  port (
    clk      : in  std_logic;
    rst      : in  std_logic;
    wanted   : in  std_logic;
    moves    : in  std_logic_vector(0 to BEATS'length - 1);  -- A beat is taken.
    marks    : in  std_logic_vector(0 to BEATS'length - 1);  -- tlast, or a video's tuser
    may_move : out std_logic_vector(0 to INPUTS - 1);
    is_quiet : out std_logic
  );
end entity fxnn_stream_watch;

architecture rtl of fxnn_stream_watch is
  subtype count_type is signed(19 downto 0);  -- No design holds half as many samples as this counts.
  type count_array is array (moves'range) of count_type;

  signal counts  : count_array;
  signal is_done : unsigned(moves'range);
begin
  is_quiet <= to_logic((not is_done) = 0);

  each_port : for number in moves'range generate
    constant LENGTH : integer := BEATS(BEATS'low + number);

    signal beat          : natural range 0 to larger(LENGTH - 1, 1) := 0;
    signal count         : count_type                               := (others => '0');
    signal counted, ends : boolean;
  begin
    counts(number)  <= count;
    is_done(number) <= to_logic(count = counts(0) and beat = 0);

    inward : if number < INPUTS generate
      signal lags : unsigned(may_move'range);
    begin
      counted          <= beat = 0 and (LENGTH /= 0 or marks(number) = '1');
      ends             <= (LENGTH >= 0 and beat >= LENGTH - 1) or marks(number) = '1';
      may_move(number) <= to_logic(wanted = '0' or not counted or lags /= 0);

      each_input : for other in lags'range generate
        lags(other) <= to_logic(count - counts(other) < 0);
      end generate each_input;
    end generate inward;

    outward : if number >= INPUTS generate
      ends    <= beat = LENGTH - 1 or (LENGTH < 0 and marks(number) = '1');
      counted <= ends;
    end generate outward;

    watch : process (clk)
    begin
      if rising_edge(clk) then
        if rst = '1' then
          beat  <= 0;
          count <= (others => '0');
        elsif moves(number) = '1' then
          beat <= choose(ends, 0, choose(LENGTH < 0, 1, beat + 1));
          if counted then
            count <= count + 1;
          end if;
        end if;
      end if;
    end process watch;
  end generate each_port;
end architecture rtl;
