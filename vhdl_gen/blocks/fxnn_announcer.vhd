-- Starts the frames of a design that listens to a microphone: an answer to each of the host's, and one for each result.
--
-- Any frame from the host stops it listening. It starts afresh once it has answered one of no samples with the tag
-- LISTEN. A result's tag counts the results in its low seven bits. Its top bit says that sound was lost since the last.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;
use work.fxnn_serial_pkg.all;

entity fxnn_announcer is
  generic (
    LISTENS_AT_FIRST : boolean
  );
  port (
    clk         : in  std_logic;
    rst         : in  std_logic;
    opening     : in  std_logic;
    accepted    : in  std_logic;
    asked_count : in  byte;
    asked_tag   : in  byte;
    has_result  : in  std_logic;
    overrun     : in  std_logic;
    is_sending  : in  std_logic;
    will_listen : out std_logic;
    listening   : out std_logic;
    start       : out std_logic;
    count       : out byte;
    tag         : out byte
  );
end entity fxnn_announcer;

architecture rtl of fxnn_announcer is
  constant LISTEN : byte := x"FF";

  signal is_asked, is_listening, starts, has_lost : std_logic            := '0';
  signal number                                   : unsigned(6 downto 0) := (others => '0');
begin
  will_listen <= is_asked;
  listening   <= is_listening;
  start       <= starts;

  announce : process (clk)
  begin
    if rising_edge(clk) then
      starts   <= '0';
      has_lost <= has_lost or overrun;
      if accepted = '1' then
        starts   <= '1';
        count    <= asked_count;
        tag      <= asked_tag;
        is_asked <= to_logic(asked_count = x"00" and asked_tag = LISTEN);
      elsif is_sending = '0' and starts = '0' and is_asked = '1' then
        is_asked     <= '0';
        is_listening <= '1';
        has_lost     <= '0';
        number       <= (others => '0');
      elsif is_sending = '0' and starts = '0' and is_listening = '1' and has_result = '1' then
        starts   <= '1';
        count    <= x"01";
        tag      <= has_lost & std_logic_vector(number);
        has_lost <= overrun;
        number   <= number + 1;
      end if;
      if opening = '1' or rst = '1' then
        starts       <= '0';
        is_listening <= '0';
        is_asked     <= rst and to_logic(LISTENS_AT_FIRST);
      end if;
    end if;
  end process announce;
end architecture rtl;
